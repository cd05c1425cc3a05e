package config

import (
	"fmt"
	"strings"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// CheckRights applies Load's checks to rules and grants that a program may have made itself.
func CheckRights(rules []Rule, acl []Grant) []ontology.Fault {
	k := &checker{Config: &Config{Policy: rules, ACL: acl}}
	k.rights()
	return k.faults
}

func (k *checker) rights() {
	for i, rule := range k.Policy {
		at := path{"policy", i}
		k.require(len(rule.Tools) > 0, at, "needs tools")
		k.require(rule.Tier != "" || rule.Repeatable != nil, at, "needs tier or repeatable")
		k.oneOf(at.to("tier"), string(rule.Tier),
			string(ontology.TierAuto), string(ontology.TierNotify), string(ontology.TierApproval), string(ontology.TierForbidden))
		k.toolPatterns(at.to("tools"), rule.Tools)
		k.principals(at.to("approvers"), rule.Approvers)
	}
	for i, grant := range k.ACL {
		at := path{"acl", i}
		k.require(len(grant.Who) > 0, at, "needs who")
		k.require(len(grant.Run)+len(grant.Tools)+len(grant.Read)+len(grant.Decide) > 0, at, "grants nothing: add run, tools, read or decide")
		k.principals(at.to("who"), grant.Who)
		k.toolPatterns(at.to("tools"), grant.Tools)
	}
}

// toolPatterns refuses a near miss of a server's name: a misspelt rule would silently match nothing.
func (k *checker) toolPatterns(at path, patterns []string) {
	for _, pattern := range patterns {
		server, _, qualified := strings.Cut(pattern, "/")
		if _, known := k.Servers[server]; known && qualified || strings.Contains(server, "*") {
			continue
		}
		hint := document.Suggest(server, names(k.Servers))
		k.require(qualified, at, "has %q, which is not server/tool or server/*", pattern)
		k.require(!qualified || hint == "", at, "names the server %q, which is not in mcpServers%s", server, hint)
	}
}

func (k *checker) principals(at path, names []string) {
	if err := CheckPrincipals(names); err != nil {
		k.faults = append(k.faults, k.doc.Faultf(at, "%s: %v", at, err))
	}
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
