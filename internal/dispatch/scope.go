package dispatch

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Scope is what the agents of a role may change.
type Scope struct {
	Policy    string `json:"mutation_policy"`
	Write     List   `json:"write_scope"`
	Forbidden List   `json:"forbidden_write_scopes"`
}

// Writes reports whether the role gets any writing tool.
func (s *Scope) Writes() bool { return s.Policy == "lifecycle-owned" || s.Policy == "artifact-only" }

// CheckCall judges a call to a writing tool. names are the tool's path arguments,
// nil if the config declares none, and root is the folder to which scopes are
// relative. The error denies the call. Otherwise seen says whether every path that
// the call may write to was checked; if not, a person must approve it.
func (s *Scope) CheckCall(arguments json.RawMessage, names []string, root string) (seen bool, err error) {
	if !s.Writes() {
		return false, fmt.Errorf("a %s role may not write", s.Policy)
	}
	var decoded any
	if err := json.Unmarshal(arguments, &decoded); err != nil {
		return false, err
	}
	seen = names != nil
	for _, name := range names {
		for _, value := range valuesAt(decoded, strings.Split(name, ".")) {
			switch value := value.(type) {
			case nil:
				seen = false // the server chooses the path
			case string:
				if err := s.checkPath(value, root); err != nil {
					return false, err
				}
			default:
				return false, fmt.Errorf("the argument %s must be a path", name)
			}
		}
	}
	return seen, nil
}

// valuesAt follows keys through objects, and through every item of a list. What is absent gives nil.
func valuesAt(value any, keys []string) (found []any) {
	if items, ok := value.([]any); ok {
		for _, item := range items {
			found = append(found, valuesAt(item, keys)...)
		}
	} else if len(keys) == 0 {
		return []any{value}
	} else if fields, ok := value.(map[string]any); ok {
		if _, exact := fields[keys[0]]; !exact {
			found = append(found, nil)
		}
		for key, field := range fields {
			if strings.EqualFold(key, keys[0]) { // as Go servers match them
				found = append(found, valuesAt(field, keys[1:])...)
			}
		}
	}
	if found == nil {
		return []any{nil}
	}
	return found
}

// parentSegment matches "..", also where a server would find it after trimming or taking a backslash for a slash.
var parentSegment = regexp.MustCompile(`(^|[/\\])[\s\p{Z}\x{FEFF}"']*\.\.[\s\p{Z}\x{FEFF}"']*($|[/\\\x00])`)

// checkPath goes by the path's text alone: the server may be on another machine.
func (s *Scope) checkPath(written, root string) error {
	if parentSegment.MatchString(written) {
		return fmt.Errorf("the path %q holds .., and the write scope is %s", written, strings.Join(s.Write, ", "))
	}
	relative := path.Clean(filepath.ToSlash(written)) + "/"
	if rooted(written) || strings.HasPrefix(written, "~") {
		if root == "" {
			return fmt.Errorf("the path %q is not relative, and its server has no path_root in the config: write a relative path", written)
		}
		var inside bool
		if relative, inside = strings.CutPrefix(relative, strings.TrimSuffix(path.Clean(filepath.ToSlash(root)), "/")+"/"); !inside {
			relative = "" // which no scope holds
		}
	}
	holds := func(scope string) bool { return strings.HasPrefix(relative, folder(scope)) }
	if at := slices.IndexFunc(s.Forbidden, holds); at >= 0 {
		return fmt.Errorf("the path %q is in the forbidden scope %s", written, s.Forbidden[at])
	}
	if !slices.ContainsFunc(s.Write, holds) {
		return fmt.Errorf("the path %q is outside the write scope %s", written, strings.Join(s.Write, ", "))
	}
	return nil
}

var rooted = regexp.MustCompile(`^([/\\]|[A-Za-z]:)`).MatchString

func segments(scope string) []string {
	return strings.FieldsFunc(scope, func(r rune) bool { return r == '/' || r == '\\' })
}

func validScope(scope string) bool {
	return strings.TrimSpace(scope) != "" && !rooted(scope) && !slices.ContainsFunc(segments(scope), func(s string) bool { return s == "." || s == ".." })
}

// folder spells a scope so that it is a prefix of exactly the scopes within it.
func folder(scope string) string { return strings.Join(segments(scope), "/") + "/" }
