package tools

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

var (
	// foreignReference matches a whole value that is $VAR, and ${{ }}, ${ }, {env: } and {file: } anywhere.
	// A $VAR inside a longer text is left to whatever shell reads it.
	foreignReference = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:Bearer )?\$[A-Z_][A-Z0-9_]*$|\$\{\{[^{}]*\}\}|\$\{[^{}]*\}|\{(?:env|file):[^{}]*\}|\$\{`)
	})
	variableReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w*(:-.*)?$`) })
	notInVariable     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d|\W+`) })
)

// text returns a scalar with its references in the config's syntax.
func (im *importer) text(value any) string {
	return foreignReference().ReplaceAllStringFunc(scalar(value), func(found string) string {
		if prefix, name, _ := strings.Cut(found, "$"); !strings.Contains(found, "{") {
			return prefix + "${" + name + "}"
		}
		inner := strings.Trim(found, "${} ")
		switch kind, rest, _ := strings.Cut(inner, ":"); {
		case inner == "workspaceFolder" || inner == "workspaceRoot" || inner == "cwd":
			return escapeReferences(im.workspace)
		case inner == "workspaceFolderBasename":
			return escapeReferences(filepath.Base(im.workspace))
		case inner == "userHome":
			return "${HOME}"
		case inner == "pathSeparator" || inner == "/":
			return string(filepath.Separator)
		case kind == "input":
			return im.prompted(rest)
		case strings.HasPrefix(inner, "secrets.") || strings.HasPrefix(inner, "inputs."):
			return im.prompted(inner[strings.Index(inner, ".")+1:])
		case kind == "file" && rest != "":
			return "${" + inner + "}"
		case variableReference().MatchString(inner):
			return "${" + inner + "}"
		case (kind == "env" || kind == "localEnv") && variableReference().MatchString(rest):
			return "${" + rest + "}"
		}
		im.note("a ${...} that has no counterpart here was kept as plain text")
		return escapeReferences(found)
	})
}

// prompted turns a value that the client asks its user for into an environment variable.
func (im *importer) prompted(id string) string {
	name := strings.ToUpper(notInVariable().ReplaceAllString(id, "_"))
	im.note("set the environment variable %s, in place of the input %q", name, id)
	return "${" + name + "}"
}

func escapeReferences(text string) string { return strings.ReplaceAll(text, "${", "$${") }
