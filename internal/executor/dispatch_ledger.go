package executor

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// ledger holds the records and events of one dispatch.
type ledger struct {
	*journal.Journal
	run *run
}

func (l ledger) post(ctx context.Context, entries ...dispatch.Entry) error {
	postings := make([]journal.Posting, len(entries))
	for i, entry := range entries {
		postings[i] = journal.Posting{Key: entry.Key, Value: ontology.JSON(entry)}
	}
	return l.Post(ctx, l.run.id, postings...)
}

func (l ledger) entries(ctx context.Context) ([]dispatch.Entry, error) { return l.read(ctx, "") }

// entry is zero if the ledger has none under key.
func (l ledger) entry(ctx context.Context, key string) (dispatch.Entry, error) {
	found, err := l.read(ctx, key)
	return append(found, dispatch.Entry{})[0], err
}

func (l ledger) read(ctx context.Context, key string) ([]dispatch.Entry, error) {
	postings, err := l.Ledger(ctx, l.run.id, key)
	entries := make([]dispatch.Entry, len(postings))
	for i, posting := range postings {
		if entries[i].Key = posting.Key; err == nil {
			err = json.Unmarshal(posting.Value, &entries[i])
		}
	}
	return entries, err
}

// closeout is the outcome of a dispatch that can go no further. Only a complete one, with its events in order, succeeds.
func (l ledger) closeout(ctx context.Context) (*journal.Outcome, error) {
	entries, err := l.entries(ctx)
	if err != nil {
		return nil, err
	}
	report := l.run.coordinator.Report(entries, "")
	state := report.State
	outcome := &journal.Outcome{Status: ontology.Failed, Output: report.Output()}
	blockers := strings.Join(state.Blockers, "\n")
	switch disorder := l.run.coordinator.CheckCloseout(report.Events); {
	case state.State == dispatch.Blocked:
		outcome.Failure = ontology.Failf(dispatch.CodeBlocked, "the wave %s was blocked: %s", state.Wave, blockers)
	case disorder != nil:
		outcome.Failure = ontology.Failf(dispatch.CodeBlocked, "the dispatch cannot be closed out: %v", disorder)
	case state.State != dispatch.Complete:
		outcome.Failure = ontology.Failf(dispatch.CodeGateBlocked, "the gate after the wave %s did not open:\n%s", state.Wave, blockers)
	default:
		outcome.Status = ontology.Completed
	}
	return outcome, nil
}

// DispatchReport returns the records of a dispatch as they stand.
func (e *Executor) DispatchReport(ctx context.Context, row *journal.Run) (*dispatch.Report, error) {
	r, err := e.load(ctx, row.ID)
	if err != nil {
		return nil, err
	}
	if r.coordinator == nil {
		return nil, ontology.Failf(ontology.CodeConflict, "%s is not a dispatch", row.ID)
	}
	entries, err := ledger{e.Journal, r}.entries(ctx)
	if err != nil {
		return nil, err
	}
	return r.coordinator.Report(entries, row.Code), nil
}

// WorkflowType is the type of the workflow that a front door starts for a run.
func (e *Executor) WorkflowType(ctx context.Context, id ontology.RunID) (string, error) {
	header, err := e.header(ctx, id)
	if err == nil && header.Dispatch != nil {
		return ontology.WorkflowDispatch, nil
	}
	return ontology.WorkflowRun, err
}
