package starter_test

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/embedded"
	"github.com/tidemark-run/tidemark/ontology"
	"github.com/tidemark-run/tidemark/worker"
)

// temporalClient reaches a real server and worker, which know the workflow signoff.
var temporalClient client.Client

func TestMain(m *testing.M) {
	ctx, quiet, dir := context.Background(), slog.New(slog.DiscardHandler), must(os.MkdirTemp("", "tidemark-starter-"))
	defer os.RemoveAll(dir)
	server := must(embedded.Start(ctx, embedded.Options{
		Path: filepath.Join(dir, "temporal.db"), Namespace: config.DefaultNamespace, Token: "token", Retention: time.Hour, Log: quiet,
	}))
	defer func() { must(server, server.Stop()) }()
	w := must(worker.Open(ctx, worker.Options{Config: must(config.Parse("config.yaml", nil)), DataDir: dir, Log: quiet}))
	temporalClient = must(server.Dial(ctx, must(w.ClientOptions())))
	defer temporalClient.Close()
	must(w, w.Start(ctx, temporalClient))
	defer func() { must(w, w.Stop()) }()
	must(w.Service().Ingest(ctx, ontology.Home(), []catalog.File{{Path: "signoff.yaml", Content: string(must(os.ReadFile("../examples/clients/signoff.yaml")))}}))
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestStarterLinksNothingOfTheEngine(t *testing.T) {
	linked := strings.Fields(string(must(exec.Command("go", "list", "-deps", ".").Output())))
	require.Contains(t, linked, "go.temporal.io/sdk/client")
	for _, path := range linked {
		require.NotRegexp(t, `^go\.temporal\.io/server|ui-server|sqlite|tidemark/(internal|worker|workflows|activities)`, path)
	}
}
