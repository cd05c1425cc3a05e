package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/ontology"
)

// maxListed is the most files that ingest names one by one. Files with faults are always named.
const maxListed = 20

func (a *app) ingestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "ingest PATH...",
		Short: "Store definitions, agent templates and folders of SKILL.md",
		Long:  "Store definitions, agent templates and folders of SKILL.md. Storing the same file\ntwice changes nothing, and a refused file does not hold up the others.",
		RunE: func(command *cobra.Command, paths []string) error {
			files, err := catalog.Collect(paths...)
			if err != nil {
				return err
			}
			// Files are checked against the config, which may just have been edited to suit them.
			c, err := a.connectFresh(command.Context())
			if err != nil {
				return err
			}
			report, err := ingest(command.Context(), c, files)
			if err != nil {
				return err
			}
			_ = a.print(report, func(out *stream) {
				var rows [][]string
				for _, file := range report.Files {
					printFaults(a.stderr, file.Faults)
					if len(report.Files) <= maxListed {
						rows = append(rows, []string{string(file.Status), string(file.Kind), oneLine(file.Name), out.paint(dim, oneLine(file.File))})
					}
				}
				out.table(nil, rows)
				if len(rows) != 1 {
					out.printf("%s: %s.\n", count(len(report.Files), "file"), tally(report))
				}
			})
			if report.Refused > 0 {
				return exitRefused
			}
			return nil
		},
	}
}

func ingest(ctx context.Context, c *apiclient.Client, files []catalog.File) (catalog.Report, error) {
	report := catalog.Report{Files: []catalog.FileReport{}}
	for _, batch := range catalog.Batches(files) {
		var part catalog.Report
		if err := c.Post(ctx, "/catalog", map[string]any{"files": batch}, &part); err != nil {
			return report, err
		}
		report.Add(part.Files...)
	}
	return report, nil
}

func tally(report catalog.Report) string {
	parts := []string{fmt.Sprintf("%d added, %d updated, %d unchanged", report.Added, report.Updated, report.Unchanged)}
	if report.Skipped > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped", report.Skipped))
	}
	if report.Refused > 0 {
		parts = append(parts, fmt.Sprintf("%d refused", report.Refused))
	}
	return strings.Join(parts, ", ")
}

// storeWorkflow stores the workflow in one file and returns its name.
func (a *app) storeWorkflow(ctx context.Context, c *apiclient.Client, path string) (string, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "", ontology.Failf(ontology.CodeInvalid, "%s is a folder: name one file, or store them all with %q", path, a.command("ingest %s", shellQuote(path)))
	}
	files, err := catalog.Collect(path)
	if err != nil {
		return "", err
	}
	report, err := ingest(ctx, c, files)
	if err != nil {
		return "", err
	}
	for _, file := range report.Files {
		if err := ontology.Refusal(ontology.CodeInvalidDefinition, file.Faults); err != nil {
			return "", err
		}
		printFaults(a.stderr, file.Faults)
		if file.Kind == catalog.KindWorkflow {
			return file.Name, nil
		}
		if file.Name != "" {
			return "", ontology.Failf(ontology.CodeInvalid, "%s is no workflow. It is stored, so use it with %q",
				path, a.command("ask GOAL --%s %s", file.Kind, shellQuote(file.Name)))
		}
	}
	return "", ontology.Failf(ontology.CodeInvalidDefinition, "%s holds no workflow", path)
}
