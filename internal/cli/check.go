package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/ontology"
)

// checked is check's verdict on one file. Faults holds warnings too.
type checked struct {
	File   string           `json:"file"`
	OK     bool             `json:"ok"`
	Kind   string           `json:"kind,omitempty"`
	Name   string           `json:"name,omitempty"`
	Faults []ontology.Fault `json:"faults"`
	// shape says in a few words what the file holds.
	shape string
}

func (a *app) checkCommand() *cobra.Command {
	var noConfig bool
	command := &cobra.Command{
		Use:   "check FILE...",
		Short: "Validate definitions and agent templates, with no engine",
		Long: `Validate definitions and agent templates, with no engine. Every fault is reported
with its file and line. Where the home has a config, routes and servers are
checked against it.`,
		RunE: func(_ *cobra.Command, paths []string) (err error) {
			var cfg *config.Config
			if !noConfig {
				if cfg, err = a.configIfAny(); err != nil {
					return err
				}
			}
			var results []checked
			for _, path := range paths {
				result := a.checkFile(path, cfg)
				if results = append(results, result); !result.OK {
					err = exitRefused
				}
			}
			_ = a.print(results, func(out *stream) {
				for _, result := range results {
					printFaults(out, result.Faults)
					if result.OK {
						out.printf("%s %s: %s\n", out.mark(ontology.Completed), oneLine(result.File), oneLine(result.shape))
					}
				}
			})
			return err
		},
	}
	command.Flags().BoolVar(&noConfig, "no-config", false, "do not check routes and servers against the config")
	return command
}

// configIfAny returns nil where the home has no config, or another engine's applies.
func (a *app) configIfAny() (*config.Config, error) {
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(home.Config); a.remote() || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return config.Load(home.Config)
}

func (a *app) checkFile(path string, cfg *config.Config) checked {
	result := checked{File: path, Faults: []ontology.Fault{}}
	data, err := a.readFile(path, ontology.MaxDefinitionBytes)
	if err != nil {
		result.Faults = append(result.Faults, ontology.Fault{File: path, Message: cmp.Or(errors.Unwrap(err), err).Error()})
		return result
	}
	document, faults := plan.Check(path, data, cfg)
	result.Faults = append(result.Faults, faults...)
	if result.OK = ontology.Refusal(ontology.CodeInvalidDefinition, faults) == nil; !result.OK {
		return result
	}
	if definition := document.Definition; definition != nil {
		waves, _ := ontology.Waves(definition.Steps)
		result.Kind, result.Name = "workflow", definition.Name
		result.shape = definition.Name + ", " + count(len(waves), "step") + " in " + count(slices.Max(waves)+1, "wave")
	} else {
		result.Kind, result.Name = "agent", document.Template.Name
		result.shape = "the agent " + result.Name
	}
	return result
}
