package model

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const maxFunctionName = 64

// FunctionName maps "server/tool" to a name that model servers accept:
// server__tool where that is valid and unambiguous, else a shortened form with
// a digest in the middle.
func FunctionName(qualified string) string {
	server, tool, _ := strings.Cut(qualified, "/")
	name := server + "__" + tool
	// The first "__" must be the separator, or a/b__c and a__b/c would share a name.
	if len(name) <= maxFunctionName && validName(name) == name && strings.Index(name, "__") == len(server) {
		return name
	}
	sum := sha256.Sum256([]byte(qualified))
	tail := "_" + hex.EncodeToString(sum[:5]) + "__" + validName(tool)
	tail = tail[:min(len(tail), maxFunctionName-1)]
	server = validName(server)
	return server[:min(len(server), maxFunctionName-len(tail))] + tail
}

func validName(name string) string {
	return strings.Map(func(r rune) rune {
		if nameRune(r) {
			return r
		}
		return '_'
	}, name)
}

func nameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_'
}
