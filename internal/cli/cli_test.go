package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tidemark-run/tidemark/ontology"
)

// screen is a terminal of 40 by 10, without colour.
func screen() (*stream, *bytes.Buffer) {
	var shown bytes.Buffer
	return &stream{Writer: &shown, terminal: true, size: func() (int, int) { return 40, 10 }}, &shown
}

func TestWhatATerminalWouldObeyOrHideIsShown(t *testing.T) {
	require.Equal(t, `a\u001b[2K\u000d\u009b\u202eb\u200b\udb40\udc41`+"\n\tè👩\u200d🔬",
		visible("a\x1b[2K\r\u009b\u202eb\u200b\U000e0041\n\tè👩\u200d🔬"))
	require.Equal(t, `one two\u2066`, oneLine(" one\r\n\ttwo\u2066"))
}

func TestVisibleJSONIsTheSameValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		shown := indentJSON(ontology.JSON([]string{text}))
		var back []string
		require.NoError(t, json.Unmarshal([]byte(shown), &back))
		require.Equal(t, []string{text}, back)
		require.Equal(t, escape(shown, "\n"), shown, "nothing is left to escape")
	})
}

func TestVeryDeepJSONIsNotIndented(t *testing.T) {
	require.Equal(t, "[\n  [\n    1\n  ]\n]", indentJSON([]byte("[[1]]")))
	opening, closing := strings.Repeat("[", 5000), strings.Repeat("]", 5000)
	require.Equal(t, opening+`"\u200d"`+closing, indentJSON([]byte(opening+"\"\u200d\""+closing)))
}

func TestARequestShowsEveryArgumentAsItWillBeSent(t *testing.T) {
	out, shown := screen()
	printRequest(out, &ontology.ApprovalRequest{
		Kind: ontology.RequestCall, Step: "pay", Tool: "billing/charge",
		Arguments: json.RawMessage("{\"amount\":9007199254740993,\"to\":\"a\u202eb\",\"to\":\"c\",\"note\":\"hi\\nApprove? yes\\r\"}"),
	})
	require.Equal(t, `? Step pay wants to call billing/charge:
    amount: 9007199254740993
    to: "a\u202eb"
    to: "c"
    note:
      │ hi
      │ Approve? yes\u000d
`, shown.String())
}

func TestTheLiveFrameFitsTheScreen(t *testing.T) {
	out, shown := screen()
	view := newProgress(out)
	view.live = true
	steps := []ontology.StepState{{ID: "first", Status: ontology.Completed}}
	for i := range 50 {
		steps = append(steps, ontology.StepState{ID: fmt.Sprint("step", i), Status: ontology.Pending})
	}
	steps[50] = ontology.StepState{ID: "late", Status: ontology.Running, Notice: ontology.CodeModelUnavailable}
	view.update(steps)
	view.update(steps)
	require.Equal(t, 1, strings.Count(shown.String(), "first"), "a settled step is told once")

	frame := view.underWay()
	require.Less(t, len(frame), 10)
	require.Contains(t, frame[0], "late")
	require.Contains(t, frame[len(frame)-1], "and 43 more")
	for _, line := range frame {
		require.Less(t, len([]rune(line)), 40, line)
	}
}

func TestEveryCommandHasHelpAndAGroup(t *testing.T) {
	out, _ := screen()
	for _, command := range (&app{stdout: out, stderr: out}).root().Commands() {
		require.NotEmpty(t, command.Short, command.Name())
		require.NotEmpty(t, command.GroupID, command.Name())
	}
}

func TestALineTypedBeforeARequestIsShownDoesNotAnswerIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, _ := screen()
		a, gate := &app{stdin: strings.NewReader("y\ny\n"), stderr: out}, &ontology.ApprovalRequest{Kind: ontology.RequestGate}
		decision, err := a.askPerson(t.Context(), gate)
		require.NoError(t, err)
		require.Equal(t, ontology.VerdictApproved, decision.Verdict)
		synctest.Wait()
		_, err = a.askPerson(t.Context(), gate)
		require.ErrorIs(t, err, io.EOF)
	})
}

func TestAKeyGivenForItsVariableIsRefusedAndNotShown(t *testing.T) {
	route, err := (&routeFlags{url: "http://model.invalid", keyVariable: "MODEL_KEY"}).route()
	require.NoError(t, err)
	require.Equal(t, "${MODEL_KEY}", route.APIKey)
	_, err = (&routeFlags{url: "http://model.invalid", keyVariable: "sk-12345"}).route()
	require.ErrorContains(t, err, "the name of a variable")
	require.NotContains(t, err.Error(), "12345")
}

func TestTwoInputsCannotBothBeStdin(t *testing.T) {
	a := &app{stdin: strings.NewReader("text")}
	_, err := a.readInputs(inputFlags{pairs: []string{"first=@-", "second=@-"}}, nil)
	require.ErrorContains(t, err, "-i second: stdin can be read only once")
}
