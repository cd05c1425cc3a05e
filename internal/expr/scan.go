package expr

import (
	"regexp"
	"slices"
	"strings"
)

func isWordByte(b byte) bool {
	return b == '_' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

// nameAt returns the word, hyphens included, at the start of s.
func nameAt(s string) string {
	end := 0
	for end < len(s) && (isWordByte(s[end]) || s[end] == '-') {
		end++
	}
	return s[:end]
}

// verbatim reports whether name, after root and a dot, is a step or an input
// however it is spelt. A step is never a number, so steps.a-b is no subtraction.
func verbatim(root, name string, env *Env) bool {
	_, isInput := env.Inputs[name]
	return root == "steps" && name != "" || root == "inputs" && isInput
}

// plainPath returns the names in an expression such as steps.a.output.b, or nil for any other.
func plainPath(source string, env *Env) []string {
	const maxNames = 16
	path := strings.SplitN(source, ".", maxNames)
	for i, name := range path {
		if name == "" || nameAt(name) != name {
			return nil
		}
		if i == 1 && verbatim(path[0], name, env) {
			continue
		}
		if name[0] <= '9' || strings.Contains(name, "-") || i == 0 && slices.Contains([]string{"true", "false", "null"}, name) {
			return nil
		}
	}
	return path
}

// escapeNames puts CEL's backquotes around the names of steps and inputs.
func escapeNames(source string, env *Env) string {
	var out strings.Builder
	for at := 0; at < len(source); {
		end := skipToken(source, at)
		out.WriteString(source[at:end])
		if rest, dotted := strings.CutPrefix(source[end:], "."); dotted && (at == 0 || source[at-1] != '.') {
			if name := nameAt(rest); verbatim(source[at:end], name, env) && !strings.HasPrefix(rest[len(name):], "(") {
				out.WriteString(".`" + name + "`")
				end += 1 + len(name)
			}
		}
		at = end
	}
	return out.String()
}

// skipToken returns the end of the word, string literal or other byte at s[at].
func skipToken(s string, at int) int {
	end := at + 1
	switch {
	case isWordByte(s[at]):
		for end < len(s) && isWordByte(s[end]) {
			end++
		}
	case s[at] == '"' || s[at] == '\'':
		quote := s[at:end]
		if triple := strings.Repeat(quote, 3); strings.HasPrefix(s[at:], triple) {
			quote, end = triple, at+3
		}
		raw := at > 0 && s[at-1]|0x20 == 'r'
		for ; end < len(s) && !strings.HasPrefix(s[end:], quote); end++ {
			if s[end] == '\\' && !raw {
				end++
			}
		}
		end = min(end+len(quote), len(s))
	}
	return end
}

// closing returns the index of the }} that ends the expression at the start of s, or -1.
func closing(s string) int {
	depth := 0
	for at := 0; at < len(s); at = skipToken(s, at) {
		switch {
		case s[at] == '{':
			depth++
		case s[at] == '}' && depth > 0:
			depth--
		case strings.HasPrefix(s[at:], "}}"):
			return at
		}
	}
	return -1
}

// syntaxHint knows the habits that people bring from other languages.
func syntaxHint(source string) string {
	for _, habit := range [][2]string{
		{`\{\{`, "this is an expression already: leave out the {{ }}"},
		{`[“”‘’]`, "use straight quotes"},
		{`\b(and|or|not)\b`, "write &&, || and !"},
		{`[^=!<>]=[^=]`, "compare with =="},
		{`[^|]\|[^|]`, "there are no filters: call a function, as in x.size()"},
	} {
		if regexp.MustCompile(habit[0]).MatchString(source) {
			return " (" + habit[1] + ")"
		}
	}
	return ""
}
