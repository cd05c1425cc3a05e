package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// MatchAny reports whether name matches one of the patterns, in which * stands for any characters.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, name) })
}

func match(pattern, name string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, prefix)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		var part string
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
	}
}

// checkToolPatterns refuses a pattern that no tool could match: a rule with one would silently not apply.
func checkToolPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if !strings.ContainsAny(pattern, "/*") {
			return fmt.Errorf("%q matches no tool: write server/tool, server/* or */%s", pattern, pattern)
		}
	}
	return nil
}

// CheckPrincipals refuses a name that no principal or group could have.
func CheckPrincipals(names []string) error {
	for _, name := range names {
		kind, rest, _ := strings.Cut(name, ":")
		named := rest != "" && (kind == "user" || kind == "group" || kind == "token")
		if !named && name != ontology.TemporalClient().ID {
			return fmt.Errorf("%q is nobody: write user:X, group:Y, token:Z or temporal-client", name)
		}
	}
	return nil
}
