package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) recordsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "records RUN [DIR]",
		Short: "Show a dispatch's records, or write them to a folder",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, rest []string) error {
			report, err := fetchReport(ctx, c, run)
			if err == nil {
				err = writeRecords(optional(rest), report)
			}
			if err != nil {
				return err
			}
			return a.print(report, func(out *stream) { printReport(out, report) })
		}),
	}
}

func fetchReport(ctx context.Context, c *apiclient.Client, run ontology.RunID) (*dispatch.Report, error) {
	var report dispatch.Report
	return &report, c.Get(ctx, apiclient.Path("runs", run, "dispatch"), nil, &report)
}

func printReport(out *stream, report *dispatch.Report) {
	var rows [][]string
	for _, r := range report.Receipts {
		rows = append(rows, []string{r.Action, oneLine(r.Wave), oneLine(r.Role), r.Status,
			oneLine(strings.Join(r.Artifacts, ", ")), oneLine(strings.Join(r.Blockers, "; "))})
	}
	if rows != nil {
		out.table([]string{"ACTION", "WAVE", "ROLE", "STATUS", "ARTIFACTS", "BLOCKERS"}, rows)
	}
	state := report.State.State
	if wave := report.State.Wave; wave != "" {
		state += ", at the wave " + oneLine(string(wave))
	}
	out.printf("State: %s\n", state)
}

// checkRecordsFolder refuses a folder that holds anything but the records of this same run, which only grow.
func checkRecordsFolder(dir string, run ontology.RunID) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	var earlier dispatch.Preflight
	if data, err := os.ReadFile(filepath.Join(dir, "preflight.json")); err == nil && json.Unmarshal(data, &earlier) == nil && run != "" && earlier.RunID == run {
		return nil
	}
	return ontology.Failf(ontology.CodeConflict, "%s is not empty: each run's records need a folder of their own", dir)
}

// writeRecords does nothing if dir is "".
func writeRecords(dir string, report *dispatch.Report) error {
	if dir == "" {
		return nil
	}
	if err := checkRecordsFolder(dir, report.Preflight.RunID); err != nil {
		return err
	}
	for name, data := range report.Files() {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
