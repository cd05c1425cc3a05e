package executor

import "github.com/tidemark-run/tidemark/internal/telemetry"

// observed is the run as spans, metrics and logs see it.
func (r *run) observed() telemetry.Run {
	return telemetry.Run{ID: r.id, Name: r.header.Resolution.Name, Mode: r.header.Mode, Anchor: r.header.Anchor}
}
