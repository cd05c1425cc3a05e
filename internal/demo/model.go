package demo

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"regexp"
	"strings"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// pace is each answer's delay in milliseconds, so that a person can watch the steps go by.
const pace = 200

// Model serves the scripted model on loopback. It knows each step by its task,
// and makes its answers from the tool results and outputs in the request alone.
func Model() *httptest.Server {
	return httptest.NewServer(rig.New(rig.Options{Play: func(request *rig.Request) (rig.Turn, error) {
		turn, err := play(request)
		turn.DelayMS = pace
		return turn, err
	}}))
}

func play(request *rig.Request) (rig.Turn, error) {
	var results []string
	for _, message := range request.Messages {
		if message.Role == "tool" {
			results = append(results, message.Text())
		}
	}
	switch prompt := request.Prompt(); {
	case strings.Contains(prompt, `List the folder "changes"`):
		return readChanges(results), nil
	case strings.Contains(prompt, `Read the file "tests.log"`):
		return readTests(results), nil
	case strings.Contains(prompt, "Rate the risk"):
		return rateRisk(prompt), nil
	case strings.Contains(prompt, "Write short release notes"):
		return writeNotes(prompt), nil
	}
	return rig.Turn{}, errors.New("the demo's scripted model knows only the demo's steps")
}

func call(tool, path string) rig.Call {
	return rig.Call{Name: tool, Args: ontology.JSON(map[string]string{"path": path})}
}

// captures returns the first group of each of pattern's matches, taking ^ and $ for a line's ends.
func captures(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func readChanges(results []string) (turn rig.Turn) {
	switch len(results) {
	case 0:
		turn.Calls = []rig.Call{call("list_directory", "changes")}
	case 1:
		for _, name := range captures(`^(.+\.txt)$`, results[0]) {
			turn.Calls = append(turn.Calls, call("read_text_file", "changes/"+name))
		}
	default:
		turn.Text = "- " + strings.Join(captures(`^(\w+: .+)$`, strings.Join(results[1:], "\n")), "\n- ")
	}
	return turn
}

func readTests(results []string) rig.Turn {
	if len(results) == 0 {
		return rig.Turn{Calls: []rig.Call{call("read_text_file", "tests.log")}}
	}
	passed, failed := captures(`^PASS (\S+)`, results[0]), captures(`^FAIL (\S+)`, results[0])
	text := fmt.Sprintf("%d of %d tests passed.", len(passed), len(passed)+len(failed))
	for _, name := range failed {
		text += "\nFailed: " + name
	}
	return rig.Turn{Text: text}
}

func rateRisk(prompt string) rig.Turn {
	var reasons []string
	for _, change := range captures(`- breaking: (.+)$`, prompt) {
		reasons = append(reasons, "Breaking: "+change)
	}
	for _, test := range captures(`^Failed: (\w+)`, prompt) {
		reasons = append(reasons, "The test "+test+" failed.")
	}
	rating := map[string]string{"level": "high", "reason": strings.Join(reasons, " ")}
	if reasons == nil {
		rating = map[string]string{"level": "low", "reason": "No change is breaking, and no test failed."}
	}
	return rig.Turn{Text: string(ontology.JSON(rating))}
}

func writeNotes(prompt string) rig.Turn {
	text := "# Version " + strings.Join(captures(`for version (\S+),`, prompt), "") + "\n"
	for _, kind := range []string{"Breaking", "Added", "Fixed"} {
		if changes := captures("- "+strings.ToLower(kind)+": (.+)$", prompt); changes != nil {
			text += "\n## " + kind + "\n- " + strings.Join(changes, "\n- ") + "\n"
		}
	}
	return rig.Turn{Text: text}
}
