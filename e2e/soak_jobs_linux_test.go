package e2e

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// soakMarker is in every input, argument and answer of the soak, and must be in no stored file.
const soakMarker = "okapi4marker"

// soakJob is one random DAG, with what it should do.
type soakJob struct {
	name       string
	definition []byte
	inputs     map[string]json.RawMessage
	cancel     bool
	// writes holds the label of each write that should happen, and calls counts the calls that the graph should hold.
	writes []string
	calls  int
	// run is set once the job has started.
	run ontology.RunID
}

// rejects says, from its label alone, whether the soak's reviewer rejects a request.
func rejects(label string) bool {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(label))
	return hash.Sum32()%5 == 0
}

func newSoakJob(random *rand.Rand, name string) *soakJob {
	job := &soakJob{name: name, inputs: map[string]json.RawMessage{}, cancel: random.IntN(7) == 0}
	def := ontology.Definition{Name: name, Inputs: map[string]json.RawMessage{}}
	for i := range 2 + random.IntN(4) {
		step := job.step(random, fmt.Sprintf("s%d", i))
		for earlier := range i {
			if random.IntN(2) == 0 {
				step.DependsOn = append(step.DependsOn, fmt.Sprintf("s%d", earlier))
			}
		}
		def.Steps = append(def.Steps, step)
	}
	for name := range job.inputs {
		def.Inputs[name] = json.RawMessage(`{"type":"string"}`)
	}
	job.definition = ontology.JSON(def)
	return job
}

// input makes text an input of the job, and returns the expression that reads it.
func (j *soakJob) input(text string) string {
	name := fmt.Sprintf("in%d", len(j.inputs))
	j.inputs[name] = ontology.JSON(text)
	return "inputs." + name
}

func (j *soakJob) script(random *rand.Rand, turns ...rig.Turn) string {
	j.calls += len(turns)
	turns = append(turns, rig.Turn{Text: soakMarker})
	for i := range turns {
		turns[i].DelayMS = random.IntN(150)
	}
	return j.input(rig.Token(turns...))
}

func (j *soakJob) step(random *rand.Rand, id string) ontology.Step {
	step, label := ontology.Step{ID: id}, j.name+"."+id
	secret, delay := soakMarker+" "+label, random.IntN(300)
	read := rig.Calling("lookup", fmt.Sprintf(`{"key":%q,"delay_ms":%d}`, secret, delay/3))
	switch random.IntN(6) {
	case 0: // reads
		step.Tools, step.Task = []string{"rig/lookup"}, "{{ "+j.script(random, read, read)+" }}"
	case 1: // a write that needs approval, whose arguments differ each time that the model is asked
		charge := rig.Calling("charge", fmt.Sprintf(`{"order":%q,"delay_ms":%d}`, secret, delay))
		charge.VaryArgs = true
		step.Tools, step.Task = []string{"rig/*"}, "{{ "+j.script(random, read, charge, read)+" }}"
		if !rejects(label) {
			j.writes = append(j.writes, label)
		}
	case 2: // a write that the policy lets through
		step.Tool, step.Args = "rig/note", ontology.JSON(map[string]any{"text": "{{ " + j.input(secret) + " }}", "delay_ms": delay})
		j.calls, j.writes = j.calls+1, append(j.writes, label)
	case 3: // a gate
		step.Kind, step.Task, step.OnFailure = ontology.KindGate, "{{ "+j.input(secret)+" }}", ontology.Continue
	case 4: // a batch of writes under one approval
		step.Tool, step.ForEach, step.OnFailure = "rig/charge", "[0, 1, 2]", ontology.Continue
		step.Args = ontology.JSON(map[string]any{"order": "{{ " + j.input(secret) + " }}.{{ item }}", "delay_ms": delay / 2})
		for item := 0; item < 3 && !rejects(label); item++ {
			j.calls, j.writes = j.calls+1, append(j.writes, fmt.Sprintf("%s.%d", label, item))
		}
	default: // a loop that writes in each iteration
		note := func(n int) rig.Turn {
			j.writes = append(j.writes, fmt.Sprintf("%s.%d", label, n))
			return rig.Calling("note", fmt.Sprintf(`{"text":"%s.%d","delay_ms":%d}`, secret, n, delay))
		}
		step.Tools, step.Until = []string{"rig/note"}, "iteration == 2"
		step.Task = "{{ iteration == 1 ? " + j.script(random, note(1)) + " : " + j.script(random, note(2)) + " }}"
	}
	return step
}

// labelOf reads the label out of a write's arguments.
func labelOf(arguments json.RawMessage) string {
	var named struct{ Order, Text string }
	_ = json.Unmarshal(arguments, &named) // other arguments have no label
	return strings.TrimPrefix(named.Order+named.Text, soakMarker+" ")
}
