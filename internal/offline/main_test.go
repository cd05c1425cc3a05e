package offline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/model"
)

// write stores a definition with its tests, and the definitions that it includes. It returns the test file.
func write(t testing.TB, definition, tests string, included ...string) string {
	t.Helper()
	files := map[string]string{"flow.yaml": "name: flow\n" + definition, "flow.test.yaml": "include: ." + tests}
	for i, other := range included {
		files[fmt.Sprintf("included-%d.yaml", i)] = other
	}
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return filepath.Join(dir, "flow.test.yaml")
}

// passes runs the test files at a path, each test as a subtest.
func passes(t *testing.T, path string) {
	t.Helper()
	results, err := Run(t.Context(), []string{path}, "")
	require.NoError(t, err)
	for _, result := range results {
		t.Run(result.Name, func(t *testing.T) { assert.Empty(t, result.Faults) })
	}
}

// check runs a definition's tests, beside other Go tests.
func check(t *testing.T, definition, tests string, included ...string) {
	t.Helper()
	t.Parallel()
	passes(t, write(t, definition, tests, included...))
}

// playWith runs a file's first test on a stage that prepare may change, and holds it to its expectations.
func playWith(t *testing.T, file string, prepare func(*stage)) *stage {
	t.Helper()
	p, err := load(file)
	require.NoError(t, err)
	s, err := p.open(t.Context(), p.Tests[0].script)
	require.NoError(t, err)
	t.Cleanup(s.close)
	prepare(s)
	seen, err := s.play(t.Context())
	require.NoError(t, err)
	assert.Empty(t, trial{p, 0}.judge(seen))
	return s
}

// watched lets a test act while a model request is in flight. Its error interrupts the attempt.
type watched struct {
	agent.Models
	during func(context.Context, model.Request) error
}

func (w watched) Chat(ctx context.Context, request model.Request) (model.Reply, error) {
	if err := w.during(ctx, request); err != nil {
		return model.Reply{}, err
	}
	return w.Models.Chat(ctx, request)
}

func (s *stage) watch(during func(context.Context, model.Request) error) {
	s.parts.Models = watched{s.parts.Models, during}
}
