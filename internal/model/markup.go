package model

import (
	"encoding/json"
	"regexp"
	"strings"
	"sync"
)

// markup is one model family's way to write a tool call as text.
type markup struct {
	opener string
	parser string // vLLM's --tool-call-parser
}

// markups lists longer openers before those that they begin with.
var markups = []markup{
	{"<tool_call>\n<function=", "qwen3_coder"},
	{"<tool_call>", "hermes"},
	{"<function=", "qwen3_coder"},
	{"[TOOL_CALLS]", "mistral"},
	{"<|python_tag|>", "llama3_json"},
	{"<|python_start|>", "llama4_pythonic"},
	{"<｜tool▁calls▁begin｜>", "deepseek_v3"},
	{"<｜tool▁call▁begin｜>", "deepseek_v3"},
	{"<｜DSML｜", "deepseek_v32"},
	{"<|tool_calls_section_begin|>", "kimi_k2"},
	{"<|tool_call_begin|>", "kimi_k2"},
	{"<|tool_call|>", "granite"},
	{"<minimax:tool_call>", "minimax_m2"},
	{"<seed:tool_call>", "seed_oss"},
	{"<|channel|>commentary to=", "openai"},
	{"to=functions.", "openai"},
	{"functools[", "phi4_mini_json"},
	{"<|tool_call>", ""},
	{"<|tool_call_start|>", ""},
	{"<start_function_call>", ""},
	{"<tool_calls>", ""},
	{"<function_calls>", ""},
	{"<function_call>", ""},
	{"<TOOLCALL>", ""},
	{"[TOOL_REQUEST]", ""},
	{"<invoke name=", ""},
}

var (
	code = pattern("(?s)```.*?```|`[^`\n]*`")
	// payload is how a call goes on after its opener. Prose about the opener goes on with a word and a space.
	payload = pattern(`^(\s*([{\["]|<[^/])|\s*[\w.:-]+([{\[(<>]|\s+(\{|<[^/]))|\n?[\w.:-]+$|\w+\s+json)`)
	// bareCall is a call with no markup, as JSON or as Python; its one matching group is the name.
	bareCall = pattern(`^\[?\s*(?:\{\s*(?:"(?:type|id)"\s*:\s*"[^"]*"\s*,\s*)*(?:"function"\s*:\s*\{\s*)?` +
		`"(?:name|tool|function)"\s*:\s*"([\w-]+)"\s*,\s*"(?:arguments|parameters|args)"|` +
		`\{\s*"arguments"\s*:(?s:.*)"name"\s*:\s*"([\w-]+)"|([\w-]+)\((?:\)\]?$|\w+\s*=|\{))`)
)

func pattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

// leak is a tool call that the server left in the text.
type leak struct {
	parser string // "" when unknown
	// last says that the text ends in the call, rather than going on in prose.
	last bool
}

// findLeak looks for a tool call in text. Markup in a code span, or in a
// sentence that names no tool on offer, is only being discussed.
func findLeak(text string, tools []Tool) (leak, bool) {
	text = strings.TrimSpace(text)
	if body, ok := wholeFence(text); ok {
		if !namesTool(body, tools) {
			return leak{}, false
		}
		text = body
	}
	if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) { // markup in it is inside a string
		return leak{last: true}, isBareCall(text, tools)
	}
	if strings.Contains(text, "`") {
		text = code().ReplaceAllLiteralString(text, "code.")
	}
	last := !strings.HasSuffix(text, ".") && !strings.HasSuffix(text, "?") && !strings.HasSuffix(text, "!")
	lastLine := text[strings.LastIndexByte(text, '\n')+1:]

	for _, m := range markups {
		if len(lastLine) >= 6 && !nameRune(rune(lastLine[0])) && strings.HasPrefix(m.opener, lastLine) {
			return leak{last: true}, true // cut inside the opener
		}
		for rest := text; ; {
			before, after, found := strings.Cut(rest, m.opener)
			if !found {
				break
			}
			rest, before = after, strings.TrimRight(before, " \t")
			near := after[:min(len(after), 200)]
			ownLine := before == "" || strings.HasSuffix(before, "\n")
			if after == "" && (ownLine || strings.ContainsAny(before[len(before)-1:], ".:!")) ||
				payload().MatchString(near) && (ownLine || last || namesTool(near, tools)) {
				return leak{m.parser, last}, true
			}
		}
	}
	if strings.HasSuffix(text, "\n</tool_call>") || strings.HasSuffix(text, "}</tool_call>") { // the parser took only the opener
		return leak{"hermes", true}, true
	}
	return leak{last: true}, last &&
		(isBareCall(text, tools) || isBareCall(lastLine, tools) || isBareCall(text[strings.LastIndex(text, "\n{")+1:], tools))
}

func isBareCall(text string, tools []Tool) bool {
	name := bareCall().FindStringSubmatch(text[:min(len(text), 1000)])
	return name != nil && namesTool(strings.Join(name[1:], ""), tools)
}

// wholeFence returns the inside of a text that is one fenced block and nothing else.
func wholeFence(text string) (string, bool) {
	if !strings.HasPrefix(text, "```") {
		return "", false
	}
	_, body, _ := strings.Cut(text, "\n")
	body, after, _ := strings.Cut(body, "```")
	return strings.TrimSpace(body), after == ""
}

// namesTool reports whether a word of text is a tool's name, with or without its server.
func namesTool(text string, tools []Tool) bool {
	names := map[string]bool{}
	for _, t := range tools {
		_, short, _ := strings.Cut(t.Name, "__")
		names[t.Name], names[short] = true, true
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !nameRune(r) }) {
		if names[word] {
			return true
		}
	}
	return false
}

var thinkingTags = [][2]string{
	{"<think>", "</think>"},
	{"[THINK]", "[/THINK]"},
	{"<seed:think>", "</seed:think>"},
	{"◁think▷", "◁/think▷"},
	{"<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"},
}

// splitThinking separates the reasoning that a server without a reasoning
// parser leaves at the start of the content.
func splitThinking(text string) (thought, rest string) {
	trimmed := strings.TrimSpace(text)
	for _, tags := range thinkingTags {
		if inside, ok := strings.CutPrefix(trimmed, tags[0]); ok {
			thought, rest, _ = strings.Cut(inside, tags[1])
			return strings.TrimSpace(thought), strings.TrimSpace(rest)
		}
	}
	// Some templates put the opening tag in the prompt. The closing one then ends a line.
	thought, rest, found := strings.Cut(trimmed, "</think>")
	if found && (rest == "" || rest[0] == '\n' || strings.HasSuffix(thought, "\n")) &&
		!strings.HasSuffix(thought, " ") && !strings.Contains(thought, "<think>") && strings.Count(thought, "```")%2 == 0 {
		return strings.TrimSpace(thought), strings.TrimSpace(rest)
	}
	return "", text
}
