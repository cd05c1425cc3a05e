package tools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/jsonc"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

type object = map[string]any

// Import reads the servers from an MCP client's config file: JSON, with or
// without comments, or YAML. References are rewritten to the config's syntax
// and stay unresolved. The notes say what was changed or left out, and quote no secret.
func Import(file string, data []byte) (servers map[string]config.Server, notes []string, err error) {
	switch strings.ToLower(filepath.Ext(file)) {
	case ".yaml", ".yml":
	case ".toml":
		return nil, nil, ontology.Failf(ontology.CodeInvalid, "%s: TOML cannot be imported: copy its servers under mcpServers in the config", file)
	default:
		data = jsonc.ToJSON(bytes.TrimPrefix(data, []byte("\ufeff")))
	}
	doc, faults := document.Parse(file, data)
	if err := ontology.Refusal(ontology.CodeInvalid, faults); err != nil {
		return nil, nil, err
	}
	var top any
	decoder := json.NewDecoder(bytes.NewReader(doc.JSON()))
	decoder.UseNumber()
	if err := decoder.Decode(&top); err != nil {
		return nil, nil, err
	}
	path, err := filepath.Abs(file)
	if err != nil {
		return nil, nil, err
	}
	im := &importer{servers: map[string]config.Server{}, workspace: filepath.Dir(path)}
	if strings.HasPrefix(filepath.Base(im.workspace), ".") { // .vscode, .cursor
		im.workspace = filepath.Dir(im.workspace)
	}
	im.section(members(top))
	if len(im.servers) == 0 {
		return nil, nil, ontology.Failf(ontology.CodeInvalid, "%s", strings.Join(append([]string{
			file + " holds no usable MCP server: expected entries with a command or a url under mcpServers or servers"}, im.notes...), "\n"))
	}
	return im.servers, im.notes, nil
}

type importer struct {
	servers   map[string]config.Server
	notes     []string
	workspace string
	// name is that of the server being read.
	name string
}

func (im *importer) note(format string, args ...any) {
	if text := im.name + ": " + fmt.Sprintf(format, args...); !slices.Contains(im.notes, text) {
		im.notes = append(im.notes, text)
	}
}

// members returns an object's members, or nil for any other value.
func members(value any) object {
	all, _ := value.(object)
	return all
}

// section reads the servers under whichever key their client uses.
func (im *importer) section(top object) {
	nested := members(top["mcp"])["servers"]
	if nested == nil {
		nested = top["mcp"]
	}
	lists := []any{top["mcpServers"], top["servers"], top["context_servers"], top["mcp.servers"], top["amp.mcpServers"], nested}
	for _, list := range lists {
		entries := members(list)
		if items, ok := list.([]any); ok {
			entries = object{}
			for i, item := range items {
				entries[cmp.Or(scalar(members(item)["name"]), "server"+strconv.Itoa(i+1))] = item
			}
		}
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			im.add(name, members(entries[name]))
		}
	}
	projects := members(top["projects"])
	for _, dir := range slices.Sorted(maps.Keys(projects)) {
		im.workspace = dir
		im.section(members(projects[dir]))
	}
}

func (im *importer) add(name string, entry object) {
	im.name = name
	if entry["disabled"] == true || entry["enabled"] == false {
		im.note("left out, since it is disabled")
		return
	}
	server, ok := im.server(entry)
	if !ok {
		return
	}
	usable := cmp.Or(strings.Trim(regexp.MustCompile(`[^\pL\pN_.-]+`).ReplaceAllString(name, "-"), "-"), "server")
	free := usable
	for n := 2; im.servers[free].Command+im.servers[free].URL != ""; n++ {
		free = usable + "-" + strconv.Itoa(n)
	}
	if free != name {
		im.note("renamed to %s", free)
	}
	im.servers[free] = server
}

// server converts one entry. It takes the keys that it knows, and notes the rest.
func (im *importer) server(entry object) (s config.Server, ok bool) {
	entry = maps.Clone(entry)
	pop := func(keys ...string) (value any) {
		for _, key := range keys {
			if value == nil {
				value = entry[key]
			}
			delete(entry, key)
		}
		return value
	}
	pop("disabled", "enabled", "name", "description", "source")
	if command := members(entry["command"]); command != nil { // {path, args, env}
		maps.Copy(entry, command)
		entry["command"] = pop("path")
	}
	if line := append(im.texts(pop("command")), im.texts(pop("args"))...); len(line) > 0 {
		s.Command = line[0]
		s.Args = append(s.Args, line[1:]...)
	}
	s.URL = im.text(pop("url", "serverUrl", "httpUrl"))
	kind := scalar(pop("type", "transport", "transportType"))
	switch normal := strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(kind)); {
	case !slices.Contains([]string{"", "stdio", "local", "remote", "http", "streamablehttp", "sse"}, normal):
		im.note("left out, since its transport %q is not stdio, http or sse", kind)
		return s, false
	case (s.Command == "") == (s.URL == ""):
		im.note("left out, since it needs either a command or a url")
		return s, false
	case s.URL != "":
		s.Args, s.Headers = nil, im.pairs(pop("headers"))
		if normal == "sse" {
			s.Type = "sse"
		}
	default:
		s.Env, s.Cwd = im.pairs(pop("env", "environment")), im.text(pop("cwd"))
		if s.Cwd == "~" || strings.HasPrefix(s.Cwd, "~/") {
			s.Cwd = "${HOME}" + s.Cwd[1:] // the config knows no ~
		} else if strings.HasPrefix(s.Cwd, "~") {
			im.note("its cwd starts with ~USER, which the config does not expand: write the full path")
		} else if s.Cwd != "" && !filepath.IsAbs(s.Cwd) && !strings.HasPrefix(s.Cwd, "${") ||
			s.Cwd == "" && slices.ContainsFunc(append([]string{s.Command}, s.Args...), relative) {
			s.Cwd = filepath.Join(escapeReferences(im.workspace), s.Cwd)
		}
	}
	if timeout, err := strconv.ParseFloat(scalar(pop("timeout")), 64); err == nil && timeout > 0 {
		unit := time.Second
		if timeout > 3600 { // clients that count seconds stop at an hour
			unit = time.Millisecond
		}
		s.Timeout = ontology.Duration(timeout * float64(unit))
		im.note("its timeout was read as %s", s.Timeout)
	}
	im.noteRest(entry)
	return s, true
}

// relative reports whether an argument is a path from the client's working folder.
func relative(arg string) bool {
	return arg == "." || arg == ".." || strings.HasPrefix(arg, "./") || strings.HasPrefix(arg, "../")
}

func (im *importer) noteRest(entry object) {
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		if slices.Contains([]string{"null", "[]", "{}", `""`, "false"}, string(ontology.JSON(entry[key]))) {
			continue
		}
		switch key {
		case "alwaysAllow", "autoApprove", "trust", "disabledTools", "includeTools", "excludeTools":
			im.note("%s was left out: the config's policy decides which tools run and which need approval", key)
		case "envFile":
			im.note("envFile was left out: name each of its variables under env, as ${VAR}")
		case "oauth", "auth":
			im.note("%s was left out: a worker cannot log in through a browser, so give auth a client id and secret", key)
		default:
			im.note("%s was left out", key)
		}
	}
}

func scalar(value any) string {
	switch value.(type) {
	case string, json.Number, bool:
		return fmt.Sprint(value)
	}
	return ""
}

func (im *importer) texts(value any) []string {
	items, ok := value.([]any)
	if !ok && value != nil {
		items = []any{value}
	}
	var texts []string
	for _, item := range items {
		texts = append(texts, im.text(item))
	}
	return texts
}

func (im *importer) pairs(value any) map[string]string {
	pairs := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(members(value))) {
		if item := members(value)[key]; item != nil {
			pairs[key] = im.text(item)
		}
	}
	if len(pairs) == 0 {
		return nil
	}
	return pairs
}
