package provenance

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark-run/tidemark/internal/graph"
	o "github.com/tidemark-run/tidemark/ontology"
)

// permanent is the one property of a trace that its seal leaves out, so that operators can set it.
const permanent = "is_permanent"

// expirePage keeps each deletion short, since other commits wait for it.
const expirePage = 50

// Expire deletes the runs that ended before a time, each with its steps, calls
// and outcomes, and counts them. It keeps open runs, and those in which any trace is_permanent.
func (r *Recorder) Expire(ctx context.Context, before time.Time) (int, error) {
	expired := 0
	query := graph.Query{
		Label: o.LabelTrace, From: orderRun, Before: orderRun + timestamp(before), Limit: expirePage, Properties: []string{permanent},
	}
	err := graph.Each(ctx, r.store, query, func(runs []graph.Node) error {
		runs = slices.DeleteFunc(runs, func(run graph.Node) bool { return run.Props.Bool(permanent) })
		links, err := r.store.Neighbours(ctx, graph.Walk{
			IDs: graph.IDs(runs), Types: []o.Relation{o.HasRun, o.UsedTool}, Properties: []string{permanent, "run_id"},
		})
		if err != nil {
			return err
		}
		doomed := map[string][]string{}
		for _, run := range runs {
			doomed[run.ID] = []string{run.ID, outcomeID(run.ID)}
		}
		for _, link := range links {
			switch run, node := link.Edge.From, link.Node; {
			case doomed[run] == nil, node.Props.String("run_id") != run:
			case node.Props.Bool(permanent):
				delete(doomed, run)
			case node.Label == o.LabelTrace:
				doomed[run] = append(doomed[run], node.ID, outcomeID(node.ID))
			default:
				doomed[run] = append(doomed[run], node.ID)
			}
		}
		var batch graph.Batch
		for _, ids := range doomed {
			batch.Delete = append(batch.Delete, ids...)
		}
		if err := r.store.Commit(ctx, batch); err != nil {
			return err
		}
		expired += len(doomed)
		return nil
	})
	return expired, err
}
