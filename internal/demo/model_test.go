package demo

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnswersFollowFromWhatTheToolsReturn(t *testing.T) {
	listing := "a.txt\nb.txt\nold/\n"
	reads := readChanges([]string{listing}).Calls
	require.Len(t, reads, 2)
	require.JSONEq(t, `{"path": "changes/b.txt"}`, string(reads[1].Args))

	changes := readChanges([]string{listing, "fixed: A leak.\n", "added: A door.\n"}).Text
	require.Equal(t, "# Version 7\n\n## Added\n- A door.\n\n## Fixed\n- A leak.\n", writeNotes("for version 7, grouped\n"+changes).Text)

	green, red := readTests([]string{"PASS a\nPASS b\n"}).Text, readTests([]string{"PASS a\nFAIL b\n"}).Text
	require.Equal(t, "2 of 2 tests passed.", green)
	require.Contains(t, rateRisk(changes+"\n"+green).Text, `"level":"low"`)
	require.JSONEq(t, `{"level": "high", "reason": "The test b failed."}`, rateRisk(changes+"\n"+red).Text)
}
