package tidemark_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/tidemark-run/tidemark/"

// layers lists the packages from the bottom up. A package imports only from rows
// above its own, or from within its own folder. docs/architecture.md explains each.
var layers = []string{
	"ontology schema",
	"internal/document internal/seal internal/rig internal/stack",
	"internal/config internal/expr",
	"internal/telemetry internal/sqlitefile",
	"internal/model internal/tools internal/journal internal/graph internal/cluster internal/filetools internal/embedded",
	"internal/policy internal/dispatch internal/notify",
	"internal/auth internal/provenance",
	"internal/agent internal/catalog",
	"internal/plan",
	"internal/executor",
	"workflows starter",
	"activities internal/service",
	"worker internal/api internal/mcpserver internal/console internal/apiclient",
	"internal/engine internal/demo internal/offline",
	"internal/cli",
	"cmd bench examples e2e",
}

// place returns a package's row, and the entry there that holds it.
func place(pkg string) (row int, entry string) {
	for row, entries := range layers {
		for entry := range strings.FieldsSeq(entries) {
			if pkg == entry || strings.HasPrefix(pkg, entry+"/") {
				return row, entry
			}
		}
	}
	return -1, ""
}

// imports maps each of the module's packages to those of them that it imports.
func imports(t *testing.T) map[string][]string {
	listed, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join .Imports \" \"}}", "./...").Output()
	require.NoError(t, err)
	graph := map[string][]string{}
	for line := range strings.Lines(string(listed)) {
		var own []string
		for path := range strings.FieldsSeq(line) {
			if pkg, ok := strings.CutPrefix(path, module); ok {
				own = append(own, pkg)
			}
		}
		if strings.HasPrefix(line, module) {
			graph[own[0]] = own[1:]
		}
	}
	require.Contains(t, graph, "workflows")
	return graph
}

func TestPackagesImportOnlyFromRowsAbove(t *testing.T) {
	graph := imports(t)
	for pkg, imported := range graph {
		row, entry := place(pkg)
		assert.GreaterOrEqual(t, row, 0, "%s has no row in layers", pkg)
		for _, other := range imported {
			otherRow, otherEntry := place(other)
			assert.True(t, otherRow < row || otherEntry == entry, "%s imports %s, which is not above it", pkg, other)
		}
	}
	pure := []string{"ontology", "internal/dispatch"}
	for _, other := range slices.Concat(graph["workflows"], graph["starter"]) {
		assert.Contains(t, pure, other, "workflows and starter import only pure packages")
	}
}
