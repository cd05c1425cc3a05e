package cli

import "github.com/spf13/cobra"

// group is one section of the help.
type group struct {
	title    string
	commands []*cobra.Command
}

// groups lists every command, in the order that the help shows them.
func (a *app) groups() []group {
	return []group{
		{"Get started", []*cobra.Command{
			a.demoCommand(),
			a.initCommand(),
			a.doctorCommand(),
		}},
		{"Write and find workflows", []*cobra.Command{
			a.composeCommand(),
			a.checkCommand(),
			a.testCommand(),
			a.ingestCommand(),
			a.listCommand(),
			a.showCommand(),
			a.searchCommand(),
			a.exportCommand(),
			a.removeCommand("catalog", "Remove a workflow, a skill or an agent; runs under way keep their copy", "Removed %s."),
			a.validateSkillsCommand(),
		}},
		{"Run", []*cobra.Command{
			a.runCommand(),
			a.askCommand(),
			a.orchestrateCommand(),
			a.waitCommand(),
			a.steerCommand(),
			a.cancelCommand(),
			a.retryCommand(),
			a.scheduleCommand(),
		}},
		{"Decide", []*cobra.Command{
			a.approvalsCommand(),
			a.approveCommand(),
			a.rejectCommand(),
			a.resolveCommand(),
		}},
		{"Inspect runs", []*cobra.Command{
			a.openCommand(),
			a.runsCommand(),
			a.statusCommand(),
			a.outputCommand(),
			a.transcriptCommand(),
			a.recordsCommand(),
			a.traceCommand(),
			a.verifyCommand(),
			a.whyCommand(),
			a.statsCommand(),
			a.forgetCommand(),
		}},
		{"Operate", []*cobra.Command{
			a.serveCommand(),
			a.workerCommand(),
			a.stopCommand(),
			a.envCommand(),
			a.tokenCommand(),
			a.mcpCommand(),
			a.backupCommand(),
			a.restoreCommand(),
			a.keyCommand(),
			a.copyGraphCommand(),
			a.filesCommand(),
			a.versionCommand(),
		}},
	}
}
