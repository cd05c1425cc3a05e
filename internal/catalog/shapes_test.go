package catalog_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// shapeCases are definitions that each break one rule or none, and then random graphs.
func shapeCases() []*ontology.Definition {
	one := func(id string) []ontology.Step { return []ontology.Step{{ID: id}} }
	cases := []*ontology.Definition{
		{Name: "résumé_1.0", Steps: one("a-1")}, {Name: "", Steps: one("a")}, {Name: "a b", Steps: one("a")}, {Name: "_a", Steps: one("a")},
		{Name: strings.Repeat("n", 129), Steps: one("a")}, {Name: "empty"}, {Name: "no-id", Steps: one("")}, {Name: "bad-id", Steps: one("a.b")},
		{Name: "long-id", Steps: one(strings.Repeat("i", 65))}, {Name: "twins", Steps: append(one("a"), one("a")...)},
	}
	random := rand.New(rand.NewPCG(6, 1))
	for i := range 40 {
		def := &ontology.Definition{Name: fmt.Sprint("random-", i)}
		if i%5 == 0 {
			def.OnUnresolved = ontology.FinalWave
		}
		for j := range 4 {
			step := ontology.Step{ID: strconv.Itoa(j)}
			for need := range 5 { // the fifth is unknown
				if chance := random.IntN(20); chance == 0 || need < j && chance < 10 {
					step.DependsOn = append(step.DependsOn, strconv.Itoa(need))
				}
			}
			def.Steps = append(def.Steps, step)
		}
		cases = append(cases, def)
	}
	return cases
}

// turtle writes a store's workflows and steps as RDF, under subjects that start with a case's number.
func turtle(t *testing.T, store graph.Store, number int) string {
	var out strings.Builder
	subject := func(id string) string { return fmt.Sprintf("<urn:case:%d:%x>", number, id) }
	nodes, _, err := store.Find(t.Context(), graph.Query{})
	require.NoError(t, err)
	for _, node := range nodes {
		fmt.Fprintf(&out, "%s a tm:%s .\n", subject(node.ID), node.Label)
		for _, property := range []string{"name", "step_count", "node_id", "on_unresolved"} {
			if value, ok := node.Props[property]; ok {
				fmt.Fprintf(&out, "%s tm:%s %s .\n", subject(node.ID), property, ontology.JSON(value))
			}
		}
		if node.Label == ontology.LabelStep {
			var needs []string
			require.NoError(t, json.Unmarshal([]byte(node.Props.String("depends_on_json")), &needs))
			for _, need := range needs {
				fmt.Fprintf(&out, "%s tm:depends_on %s .\n", subject(node.ID), ontology.JSON(need))
			}
		}
		for _, edge := range edges(t, store, node.ID) {
			relation, to, _ := strings.Cut(edge, " ")
			fmt.Fprintf(&out, "%s tm:%s %s .\n", subject(node.ID), relation, subject(to))
		}
	}
	return out.String()
}

func TestPySHACLAgreesWithTheShapeRules(t *testing.T) {
	rig.Real(t)
	cases := shapeCases()
	data := "@prefix tm: <urn:tidemark:> .\n"
	for number, def := range cases {
		c, store := open(t, catalog.Options{})
		put(t, c, catalog.Item{Workflow: def})
		data += turtle(t, store, number)
	}
	file := filepath.Join(t.TempDir(), "data.ttl")
	require.NoError(t, os.WriteFile(file, []byte(data), 0o600))
	report, err := exec.CommandContext(t.Context(), "pyshacl", "--shacl", "../../ontology/shapes.ttl", file).CombinedOutput()
	require.Contains(t, string(report), "Conforms: False", "%v", err)

	rejected := map[string]bool{}
	for _, match := range regexp.MustCompile(`Focus Node: <urn:case:(\d+):`).FindAllStringSubmatch(string(report), -1) {
		rejected[match[1]] = true
	}
	for number, def := range cases {
		broken := slices.ContainsFunc(def.Violations(), func(v ontology.Violation) bool { return !v.Tolerated })
		assert.Equal(t, broken, rejected[strconv.Itoa(number)], "%s", ontology.JSON(def))
	}
	t.Logf("%d of %d definitions break a rule", len(rejected), len(cases))
	assert.Less(t, len(rejected), len(cases)-10, "too few sound definitions were tried")
}
