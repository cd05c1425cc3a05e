package model

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	o "github.com/tidemark-run/tidemark/ontology"
)

func parse(body io.Reader) (*answer, error) {
	a := &answer{calls: callSet{offered: func(name string) bool { return name == "lookup" || name == "note" }}}
	return a, a.read(body, func() {})
}

// piece renders a delta with one fragment; head is its index and id, as JSON members.
func piece(head, name, arguments string) string {
	return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%q,"arguments":%s}}]}`, head, name, o.JSON(arguments))
}

const (
	k1, k2 = `{"k":1}`, `{"k":2}`
	i0, i1 = `"index":0,`, `"index":1,`
	ia, ib = `"id":"a",`, `"id":"b",`
)

var callStreams = []struct {
	name   string
	deltas []string
	want   string
}{
	{"no arguments", []string{`{"tool_calls":[{"function":{"name":"lookup"}}]}`, piece(i1, "note", "")}, `lookup{} note{}`},
	{"null arguments", []string{piece(i0, "lookup", "null")}, `lookup{}`},
	{"same index", []string{piece(i0+ia, "lookup", k1), piece(i0+ib, "lookup", k1)}, `lookup{"k":1} lookup{"k":1}`},
	{"no index or id", []string{piece("", "lookup", ""), piece("", "", k1), piece("", "lookup", ""), piece("", "", k2)}, `lookup{"k":1} lookup{"k":2}`},
	{"same index and id", []string{piece(i0+ia, "lookup", k1), piece(i0+ia, "lookup", k2)}, `lookup{"k":1} lookup{"k":2}`},
	{"same id", []string{piece(i0+ia, "note", ""), piece(i1+ia, "note", "")}, `note{} note{}`},
	{"two names without arguments", []string{piece(i0, "lookup", ""), piece(i0, "note", "")}, `lookup{} note{}`},
	{"interleaved from 1", []string{piece(i1+ia, "lookup", `{"k"`), piece(`"index":2,`+ib, "note", `{"k"`), piece(i1, "", `:1}`), piece(`"index":2,`, "", `:2}`)}, `lookup{"k":1} note{"k":2}`},
	{"interleaved by id", []string{piece(ia, "lookup", `{"k"`), piece(ib, "note", `{"k"`), piece(ia, "", `:1}`), piece(ib, "", `:2}`)}, `lookup{"k":1} note{"k":2}`},
	{"index on the first fragment only", []string{piece(i1+ia, "lookup", `{"k"`), piece("", "", `:1}`), piece(`"index":2,`+ib, "note", `{"k"`), piece("", "", `:2}`)}, `lookup{"k":1} note{"k":2}`},
	{"index counts fragments", []string{piece(i0+ia, "lookup", `{"k"`), piece(i1, "", `:1}`)}, `lookup{"k":1}`},
	{"index and id counts fragments", []string{piece(i0+ia, "lookup", `{"k"`), piece(i1+ia, "", `:1}`)}, `lookup{"k":1}`},
	{"headers at 0, arguments at their own index", []string{piece(i0+ia, "lookup", ""), piece(i0, "", k1), piece(i0+ib, "note", ""), piece(i1, "", k2)}, `lookup{"k":1} note{"k":2}`},
	{"new id on each fragment", []string{piece(i0+ia, "lookup", `{"k"`), piece(i0+ib, "", `:1}`)}, `lookup{"k":1}`},
	{"new id and the name on each fragment", []string{piece(i0+ia, "lookup", `{"k"`), piece(i0+ib, "lookup", `:1}`)}, `lookup{"k":1}`},
	{"name on each fragment", []string{piece(i0+ia, "lookup", `{"k":`), piece(i0+ia, "lookup", `{}}`), piece(i0+ia, "lookup", "")}, `lookup{"k":{}}`},
	{"name in pieces", []string{piece(i0+ia, "loo", ""), piece(i0, "kup", k1)}, `lookup{"k":1}`},
	{"name after id", []string{piece(i0+ia, "", ""), piece(i0, "lookup", k1), piece(i0+ib, "", ""), piece(i0, "note", k2)}, `lookup{"k":1} note{"k":2}`},
	{"call repeated whole", []string{piece(i0+ia, "lookup", `{"k"`), piece(i0, "", `:1}`), piece(i0+ia, "lookup", k1)}, `lookup{"k":1}`},
	{"arguments repeated whole", []string{piece(i0+ia, "lookup", `{"k"`), piece(i0, "", `:1}`), piece(i0, "", k1)}, `lookup{"k":1}`},
	{"placeholder first", []string{piece(i0+ia, "lookup", "{}"), piece(i0, "", k1)}, `lookup{"k":1}`},
	{"placeholder last", []string{piece(i0+ia, "lookup", k1), piece(i0, "", "{}")}, `lookup{"k":1}`},
	{"object arguments", []string{`{"tool_calls":[{"id":7,"function":{"name":"lookup","arguments":{"k":9007199254740993}}}]}`}, `lookup{"k":9007199254740993}`},
	{"legacy", []string{`{"function_call":{"name":"lookup","arguments":"{\"k\""}}`, `{"function_call":{"arguments":":1}"}}`}, `lookup{"k":1}`},
	{"decorated name", []string{piece(i0, "functions.lookup<|channel|>commentary", k1)}, `lookup{"k":1}`},
	{"empty fragments", []string{`{"tool_calls":[]}`, `{"tool_calls":null}`, `{"tool_calls":[{"index":0}]}`}, ``},
}

func TestCallsAreAssembled(t *testing.T) {
	for _, c := range callStreams {
		t.Run(c.name, func(t *testing.T) {
			a, err := parse(strings.NewReader(deltas(c.deltas...) + finish("tool_calls")))
			require.NoError(t, err)
			var got []string
			for _, call := range a.calls.calls() {
				got = append(got, call.Name+call.Arguments)
			}
			require.Equal(t, c.want, strings.Join(got, " "))
		})
	}
}

var framings = map[string]string{
	"plain":              saying("hi"),
	"CRLF and BOM":       "\ufeff" + strings.ReplaceAll(saying("hi"), "\n", "\r\n"),
	"no blank lines":     strings.ReplaceAll(saying("hi"), "\n\n", "\n"),
	"no space":           strings.ReplaceAll(saying("hi"), "data: ", "data:"),
	"no last newline":    strings.TrimSpace(deltas(`{"content":"hi"}`) + finish("stop")),
	"comments and pings": ": ping\n\nid: 1\nretry: 5\n\nevent: ping\ndata: ping\n\nevent: message\ndata:\n\n" + saying("hi"),
	"data over lines":    "data: {\"choices\":\n: ping\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\n\n" + finish("stop"),
	"content parts":      deltas(`{"content":[{"type":"thinking","thinking":[{"text":"x"}]},{"type":"text","text":"hi"}]}`) + finish("stop"),
	"nulls":              `data: {"choices":[],"usage":null,"error":null}` + "\n\n" + deltas(`{"content":null}`, `null`) + saying("hi"),
	"message repeats":    deltas(`{"content":"hi"}`) + `data: {"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}` + "\n\n",
	"cut inside usage":   deltas(`{"content":"hi"}`) + finish("stop") + `data: {"usa`,
	"JSON":               "\n\n{\n\"choices\":[{\"message\":{\"content\":\"hi\"}}]}",
}

func TestFramings(t *testing.T) {
	for name, body := range framings {
		a, err := parse(iotest.OneByteReader(strings.NewReader(body)))
		require.NoError(t, err, name)
		require.Equal(t, "hi", a.content.String(), name)
		require.Equal(t, "stop", a.finish, name)
	}
}

func TestRepeatedUsageAndReasoningCountOnce(t *testing.T) {
	usage := func(n int) string {
		return fmt.Sprintf(`data: {"choices":[{"delta":{},"finish_reason":null}],"usage":{"prompt_tokens":9,"completion_tokens":%d}}`+"\n\n", n)
	}
	a, err := parse(strings.NewReader(usage(1) + deltas(`{"reasoning":"a","reasoning_content":"a"}`, `{"reasoning_content":"b"}`) + finish("length") + usage(2) + usage(2)))
	require.NoError(t, err)
	require.Equal(t, o.Usage{InputTokens: 9, OutputTokens: 2}, a.usage)
	require.Equal(t, "ab", a.reasoning.String())
	require.Equal(t, "length", a.finish)
}

func TestEndlessReplyIsRefused(t *testing.T) {
	_, err := parse(strings.NewReader("data: " + strings.Repeat("x", maxReplyBytes)))
	require.ErrorIs(t, err, errTooLarge)
}

func TestAnySplitGivesTheSameReplyAndAnyCutNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		arguments := []rune(string(o.JSON(map[string]any{"k": text, "in": map[string]any{}})))
		list := []string{`{"content":` + string(o.JSON(text)) + `}`, piece(i0+ia, "lookup", "")}
		for rest := arguments; len(rest) > 0; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "split")
			list, rest = append(list, piece(i0, "", string(rest[:n]))), rest[n:]
		}
		body := deltas(list...) + strings.TrimSpace(finish("tool_calls"))

		a, err := parse(strings.NewReader(body))
		require.NoError(t, err)
		require.Equal(t, text, a.content.String())
		require.Equal(t, []Call{{"a", "lookup", string(arguments)}}, a.calls.calls())
		_, err = parse(strings.NewReader(body[:rapid.IntRange(0, len(body)-1).Draw(t, "cut")]))
		require.ErrorIs(t, err, errCut)
	})
}

func FuzzStream(f *testing.F) {
	for _, body := range framings {
		f.Add(body)
	}
	for _, c := range callStreams {
		f.Add(deltas(c.deltas...) + finish("tool_calls"))
	}
	for _, text := range leaks {
		f.Add(saying(text))
	}
	f.Fuzz(func(t *testing.T, body string) {
		a, err := parse(strings.NewReader(body))
		again, errAgain := parse(iotest.OneByteReader(strings.NewReader(body)))
		require.Equal(t, err, errAgain)
		if err != nil {
			return
		}
		require.True(t, a.done || a.finish != "")
		sent := &draft{tools: []byte("[]")}
		reply := a.reply(sent, NewConversation("", lookup))
		require.Equal(t, reply, again.reply(sent, NewConversation("", lookup)))
		require.Positive(t, min(reply.Usage.InputTokens, reply.Usage.OutputTokens))
		if reply.Defect != "" {
			require.Empty(t, reply.Calls)
		} else if len(reply.Calls) == 0 {
			require.NotEmpty(t, strings.TrimSpace(reply.Content))
		}
		for _, call := range reply.Calls {
			require.NotEmpty(t, call.Arguments)
		}
	})
}
