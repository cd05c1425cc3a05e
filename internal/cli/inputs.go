package cli

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// readFile reads a file of at most limit bytes. The name "-" is stdin.
func (a *app) readFile(name string, limit int) ([]byte, error) {
	source := a.stdin
	if name == "-" {
		if a.stdinRead {
			return nil, ontology.Failf(ontology.CodeInvalid, "stdin can be read only once")
		}
		a.stdinRead = true
	} else {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if len(data) > limit {
		return nil, ontology.Failf(ontology.CodeLimit, "%s is larger than the limit of %d MiB", name, limit>>20)
	}
	return data, err
}

// inputFlags are the ways to give a run its inputs. Pairs override the file.
type inputFlags struct {
	pairs []string
	file  string
}

func (f *inputFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVarP(&f.pairs, "input", "i", nil, "an input, as `KEY=VALUE` or KEY=@FILE, typed by its schema")
	flags.StringVar(&f.file, "inputs", "", "a YAML or JSON `FILE` of inputs; - is stdin")
}

// readInputs makes a run's inputs. The schemas only decide types: the engine checks names and values.
func (a *app) readInputs(flags inputFlags, schemas map[string]json.RawMessage) (map[string]json.RawMessage, error) {
	inputs := map[string]json.RawMessage{}
	if flags.file != "" {
		data, err := a.readFile(flags.file, ontology.MaxDefinitionBytes)
		if err != nil {
			return nil, err
		}
		doc, faults := document.Parse(flags.file, data)
		if doc != nil {
			faults = doc.Decode(&inputs)
		}
		if err := ontology.Refusal(ontology.CodeInvalidInput, faults); err != nil {
			return nil, err
		}
	}
	given := map[string]bool{}
	for _, pair := range flags.pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, ontology.Failf(ontology.CodeInvalidInput, "-i %s: write KEY=VALUE, or KEY=@FILE", pair)
		}
		if given[name] {
			return nil, ontology.Failf(ontology.CodeInvalidInput, "-i %s is given twice: write a list as %s='[\"a\", \"b\"]'", name, name)
		}
		given[name] = true
		text, err := a.expandFile(text)
		if err != nil {
			return nil, ontology.Failf(ontology.CodeInvalidInput, "-i %s: %v (write @@ for a value that starts with @)", name, err)
		}
		if !utf8.ValidString(text) {
			return nil, ontology.Failf(ontology.CodeInvalidInput, "-i %s: the value is not UTF-8 text", name)
		}
		inputs[name] = document.Typed(text, schemas[name])
	}
	return inputs, nil
}

// expandFile replaces "@FILE" with the file's content, and a leading "@@" with "@".
func (a *app) expandFile(text string) (string, error) {
	name, isFile := strings.CutPrefix(text, "@")
	if !isFile || strings.HasPrefix(name, "@") {
		return name, nil
	}
	data, err := a.readFile(name, ontology.MaxValueBytes)
	return string(data), err
}
