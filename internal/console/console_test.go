package console

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestADrawingHasEveryDependencyAndNoLineCrossesABox(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := make([]ontology.Step, rapid.IntRange(1, maxDrawnWidth).Draw(t, "steps"))
		dependencies := 0
		for i := range steps {
			steps[i].ID = strconv.Itoa(i)
			for need := range i {
				if rapid.Bool().Draw(t, "depends") {
					steps[i].DependsOn, dependencies = append(steps[i].DependsOn, strconv.Itoa(need)), dependencies+1
				}
			}
		}
		waveOf, _ := ontology.Waves(steps)
		var views []*stepView
		for i, step := range steps {
			views = append(views, &stepView{StepOutline: ontology.StepOutline{ID: step.ID, DependsOn: step.DependsOn, Wave: waveOf[i]}})
		}
		drawn := newGraph(views)
		require.Len(t, drawn.Nodes, len(steps))
		require.Len(t, drawn.Edges, dependencies)

		for _, box := range drawn.Nodes {
			require.True(t, box.Y >= 0 && box.Y+nodeHeight <= drawn.Height && box.X+nodeWidth <= drawn.Width, "inside the drawing")
			for _, other := range drawn.Nodes {
				for _, lane := range append([]*node{other}, other.from...) {
					for ; lane != box; lane = lane.from[0] {
						require.False(t, lane.X == box.X && lane.Y < box.Y+nodeHeight && box.Y < lane.Y+lane.height, "overlap")
						if lane.stepView != nil {
							break
						}
					}
				}
			}
		}
	})
}

func TestATimelineJoinsEachCallWithItsOwnResult(t *testing.T) {
	at := time.Unix(1000, 0)
	call := []ontology.TranscriptCall{{ID: "c0", Name: "lookup", Arguments: `{"n":1}`}}
	detail := &stepDetail{stepView: &stepView{StepOutline: ontology.StepOutline{ID: "s"}}}
	detail.show(eventsOfTranscript([]ontology.TranscriptEntry{
		{Step: "s[0]", Role: "system"},
		{Step: "s[0]", Role: "assistant", ToolCalls: call, At: at.Add(time.Second), DurationMS: 1000, Usage: ontology.Usage{InputTokens: 7}},
		{Step: "s[1]", Role: "assistant", ToolCalls: call, At: at},
		{Step: "s[1]", Role: "tool", CallID: "c0", Content: "found", At: at.Add(4 * time.Second), DurationMS: 3000},
	}), 0)

	require.Len(t, detail.Events, 4, "a tool step has no turn")
	turn, open, answered := detail.Events[1], detail.Events[2], detail.Events[3]
	assert.Equal(t, bar{"0.00%", "25.00%"}, turn.Bar)
	assert.Equal(t, "no result", open.Note)
	assert.Equal(t, bar{"25.00%", "75.00%"}, answered.Bar)
	assert.Equal(t, "found", answered.Parts[1].Text)
	assert.Equal(t, []string{"", "s[1]"}, []string{open.Place, answered.Place})
	assert.EqualValues(t, 7, detail.Usage.InputTokens)
}

func TestALongWaitLeavesRoomForTheWork(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	const day = 86400
	before, wait, after := period{at(0), at(2)}, period{at(2), at(day)}, period{at(day), at(day + 2)}
	times := newAxis(period{before.start, after.end}, []period{after, before, {at(1), at(2)}})
	assert.Equal(t, []bar{{"0.00%", "40.00%"}, {"40.00%", "20.00%"}, {"60.00%", "40.00%"}}, []bar{times.bar(before), times.bar(wait), times.bar(after)})
	assert.Equal(t, bar{"0.00%", "100.00%"}, newAxis(wait, nil).bar(wait))
}

func TestExactArgumentsKeepEveryDigitAndHideNothing(t *testing.T) {
	assert.Equal(t, "{\n  \"z\": 9007199254740993,\n  \"a\": \"x\\u202ey\"\n}", exact([]byte("{\"z\":9007199254740993,\"a\":\"x\u202ey\"}")))
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	assert.Equal(t, deep, exact([]byte(deep)))
}

func FuzzIndentingKeepsTheValue(f *testing.F) {
	for _, seed := range []string{`{"a":["\"[",{}]}`, `[[1e400]]`, `plain \`, `"[`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		bare := strings.NewReplacer(" ", "", "\n", "", "\t", "", "\r", "")
		require.Equal(t, bare.Replace(text), bare.Replace(document.Indent(text)))
	})
}

func TestAFormGivesEachInputItsSchemasType(t *testing.T) {
	var inputs map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(`{
		"text": {"type": "string"}, "big": {"type": "integer"}, "list": {"type": "array"}, "flag": {"type": "boolean", "default": true},
		"level": {"enum": ["1", "2"]}, "none": {"type": ["string", "null"], "default": null}}`), &inputs))
	entry := catalog.Entry{Kind: catalog.KindWorkflow, Name: "w"}
	send := func(nonce, text string) ontology.RunRequest {
		form := newStartForm(&catalog.Detail{Entry: entry, Definition: &ontology.Definition{Inputs: inputs}})
		form.fill(&http.Request{PostForm: url.Values{
			"nonce": {nonce}, "input.text": {text}, "input.big": {"9007199254740993"}, "input.list": {"[a, 2]"}, "input.flag": {"false"}, "input.level": {"2"},
		}})
		return form.request(entry)
	}
	request := send("n", "007\r\nb")
	assert.Equal(t, `{"big":9007199254740993,"flag":false,"level":"2","list":["a",2],"none":null,"text":"007\nb"}`, string(ontology.JSON(request.Inputs)))
	assert.Equal(t, request.Key, send("n", "007\r\nb").Key, "a double click starts one run")
	assert.NotEqual(t, request.Key, send("n", "other").Key)
	assert.NotEqual(t, request.Key, send("m", "007\r\nb").Key)
}
