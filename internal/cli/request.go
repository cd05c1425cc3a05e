package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tidemark-run/tidemark/ontology"
)

// printRequest shows all that a decision covers. Nothing is cut or hidden.
func printRequest(out *stream, request *ontology.ApprovalRequest) {
	mark, step, tool := out.mark(ontology.Waiting), out.paint(bold, oneLine(request.Step)), out.paint(bold, oneLine(request.Tool))
	switch {
	case request.Kind == ontology.RequestGate:
		out.printf("%s Gate %s asks:\n", mark, step)
		out.quote("  ", request.Reason)
	case request.Kind == ontology.RequestUnknown:
		out.printf("%s Step %s called %s, and nobody knows whether the call took effect:\n", mark, step, tool)
	case len(request.Items) > 0:
		out.printf("%s Step %s wants to make %s to %s:\n", mark, step, count(len(request.Items), "call"), tool)
	default:
		out.printf("%s Step %s wants to call %s:\n", mark, step, tool)
	}
	for _, item := range request.Items {
		out.printf("  %s  %s\n", out.paint(dim, fmt.Sprintf("%4d", item.Index)), escape(string(item.Arguments), ""))
	}
	if len(request.Arguments) > 0 {
		printArguments(out, request.Arguments)
	}
	if len(request.Approvers) > 0 {
		out.printf("  %s\n", out.paint(dim, "For "+oneLine(strings.Join(request.Approvers, ", "))+" to decide."))
	}
	if !request.ExpiresAt.IsZero() {
		out.printf("  %s\n", out.paint(dim, "Expires "+humanize.Time(request.ExpiresAt)+"."))
	}
}

// printArguments shows each argument as it will be sent, in order. Text of
// several lines is laid out as lines; every other value is JSON.
func printArguments(out *stream, arguments json.RawMessage) {
	fields := json.NewDecoder(bytes.NewReader(arguments))
	if open, _ := fields.Token(); open != json.Delim('{') || !fields.More() {
		out.printf("    %s\n", escape(string(arguments), ""))
		return
	}
	for fields.More() {
		key, _ := fields.Token()
		var value json.RawMessage
		if fields.Decode(&value) != nil {
			return // unreachable: arguments were decoded as JSON with their request
		}
		name := out.paint(cyan, escape(fmt.Sprint(key), "")+":")
		var text string
		if json.Unmarshal(value, &text) == nil && strings.Contains(strings.TrimSuffix(text, "\n"), "\n") {
			out.printf("    %s\n", name)
			out.quote("      ", escape(text, "\n\t"))
		} else {
			out.printf("    %s %s\n", name, strings.ReplaceAll(indentJSON(value), "\n", "\n    "))
		}
	}
}

// answers lists the commands that settle a request, for suggest.
func (a *app) answers(request *ontology.ApprovalRequest) []string {
	id := shellQuote(request.ApprovalID)
	if request.Kind == ontology.RequestUnknown {
		return []string{
			a.command("resolve %s --done", id), "it took effect",
			a.command("resolve %s --again", id), "it did not: call again",
			a.command("resolve %s --fail", id), "fail the step",
		}
	}
	return []string{a.command("approve %s", id), "go ahead", a.command("reject %s", id), "refuse; --reason says why"}
}

// askPerson is the decider of a terminal.
func (a *app) askPerson(ctx context.Context, request *ontology.ApprovalRequest) (decision ontology.Decision, err error) {
	a.forgetTyped()
	a.stderr.printf("\n")
	printRequest(a.stderr, request)
	a.stderr.printf("\n")
	defer a.stderr.printf("\n")

	question, options := "Approve?", []string{"yes", "no", "later"}
	if request.Kind == ontology.RequestUnknown {
		question, options = "Check at the tool's own system. Is it done, to be sent again, or a failure?", []string{"done", "again", "fail", "later"}
	} else if len(request.Items) > 0 {
		options = []string{"yes", "except some", "no", "later"}
	}
	answer, err := a.choose(ctx, question, options...)
	switch answer {
	case "later":
		err = errLater
	case "yes":
		decision.Verdict = ontology.VerdictApproved
	case "except some":
		decision.Verdict = ontology.VerdictApproved
		decision.Except, err = a.askIndexes(ctx, request.Items)
	case "no":
		decision.Verdict = ontology.VerdictRejected
		decision.Reason, err = a.prompt(ctx, "Why? (optional)")
	case "done":
		decision.Verdict = ontology.VerdictDone
		decision.Result, err = a.prompt(ctx, "What was its result? (optional)")
	default:
		decision.Verdict = ontology.Verdict(answer)
	}
	return decision, err
}

// askIndexes asks until it has the numbers of one or more of the items.
func (a *app) askIndexes(ctx context.Context, items []ontology.BatchItem) ([]int, error) {
	listed := make(map[string]int, len(items))
	for _, item := range items {
		listed[strconv.Itoa(item.Index)] = item.Index
	}
	for {
		answer, err := a.prompt(ctx, "Numbers to leave out, such as 3,17:")
		if err != nil {
			return nil, err
		}
		words := strings.Fields(strings.ReplaceAll(answer, ",", " "))
		var indexes []int
		for _, word := range words {
			if index, ok := listed[word]; ok {
				indexes = append(indexes, index)
			} else {
				a.notef("No call is numbered %s.", word)
			}
		}
		if len(words) > 0 && len(indexes) == len(words) {
			return indexes, nil
		}
	}
}
