package api

import (
	"context"
	"encoding/json"

	"github.com/tidemark-run/tidemark/internal/notify"
	o "github.com/tidemark-run/tidemark/ontology"
)

func (s *server) hooks() {
	route(s, operation{Pattern: "POST /api/hooks/{name}", ID: "callHook", Summary: "Start a workflow that declares a hook, with the body as inputs.event", MaxBody: o.MaxValueBytes},
		func(ctx context.Context, p o.Principal, in *struct {
			NamePath
			PriorityHeader
			Body json.RawMessage `required:"true"`
		}) (*o.Envelope, error) {
			return s.svc.Hook(ctx, p, in.Name, in.Body, in.Priority)
		})
	route(s, operation{Pattern: "GET /api/notify", ID: "listWebhooks", Summary: "The outgoing webhooks, with their signing secrets"},
		func(_ context.Context, p o.Principal, _ *struct{}) (o.Page[notify.Webhook], error) {
			return whole(s.svc.Webhooks(p))
		})
}
