package e2e

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-run/tidemark/ontology"
)

// completeRuns runs a stored workflow many times through REST, and returns how long that took. Each run must complete.
func (h *home) completeRuns(workflow string, runs, atOnce int) time.Duration {
	h.t.Helper()
	api, began := h.api(), time.Now()
	var clients errgroup.Group
	clients.SetLimit(atOnce)
	for range runs {
		clients.Go(func() error {
			var envelope ontology.Envelope
			err := api.Post(h.t.Context(), "/runs", map[string]any{"workflow": workflow, "wait_seconds": 60}, &envelope)
			if err == nil && envelope.Status != ontology.Completed {
				err = fmt.Errorf("%s is %s", envelope.RunID, envelope.Status)
			}
			return err
		})
	}
	require.NoError(h.t, clients.Wait())
	return time.Since(began)
}
