package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

const serversExample = `# mcpServers:
#   git: {command: uvx, args: [mcp-server-git]}
#   billing: {url: "https://billing.example/mcp"}
`

const policyExample = `# Read-only tools run by themselves. Every other tool asks for approval, unless a
# rule says otherwise. The first rule that matches wins.
# policy:
#   - {tools: git/git_add, tier: auto}   # auto | auto_notify | approval_required | forbidden
`

// routeFlags describe a model route on the command line.
type routeFlags struct{ url, name, keyVariable string }

func (f *routeFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.url, "model", "", "the `URL` of an OpenAI-compatible server, such as http://localhost:8000/v1")
	command.Flags().StringVar(&f.name, "model-name", "", "the model's `NAME`, if the server has several")
	command.Flags().StringVar(&f.keyVariable, "api-key-env", "", "the environment `VARIABLE` that holds the server's API key")
}

// route makes the route as a config spells it. It does not call the server.
func (f *routeFlags) route() (config.Route, error) {
	if !isHTTP(f.url) {
		return config.Route{}, ontology.Failf(ontology.CodeInvalid,
			"--model needs the URL of an OpenAI-compatible server, such as http://localhost:8000/v1 (vLLM) or http://localhost:11434/v1 (Ollama)")
	}
	route := config.Route{BaseURL: strings.TrimSuffix(strings.TrimRight(f.url, "/"), "/chat/completions"), Model: f.name}
	if parsed, _ := url.Parse(route.BaseURL); parsed.Path == "" {
		route.BaseURL = parsed.JoinPath("v1").String()
	}
	if f.keyVariable != "" {
		if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(f.keyVariable) { // it may be the key itself, so it is not quoted
			return config.Route{}, ontology.Failf(ontology.CodeInvalid, "--api-key-env takes the name of a variable, such as VLLM_API_KEY, and not the key itself")
		}
		route.APIKey = "${" + f.keyVariable + "}"
	}
	return route, nil
}

func (a *app) initCommand() *cobra.Command {
	var model routeFlags
	var clients []string
	var force bool
	command := &cobra.Command{
		Use:   "init --model URL [--mcp FILE]",
		Short: "Write a config",
		Long: `Write a config. No server needs to be up yet: "tidemark doctor" checks them.

--mcp imports the servers from the config file of an MCP client: Claude, Cursor,
VS Code, Windsurf, Zed, Gemini CLI or Cline.`,
		Example: "  tidemark init --model http://localhost:8000/v1 --mcp .mcp.json",
		RunE: func(*cobra.Command, []string) error {
			route, err := model.route()
			if err != nil {
				return err
			}
			home, err := a.home()
			if err != nil {
				return err
			}
			servers, notes, err := a.importServers(clients)
			if err != nil {
				return err
			}
			text := configText(route, servers)
			backup, err := writeConfig(home.Config, text, force)
			if err != nil {
				return err
			}
			if _, err := config.Parse(home.Config, text); err != nil {
				notes = append(notes, "the config does not load yet:\n"+err.Error())
			}
			answer := map[string]any{"config": home.Config, "servers": append([]string{}, slices.Sorted(maps.Keys(servers))...), "notes": notes, "backup": backup}
			return a.print(answer, func(out *stream) {
				out.printf("Wrote %s, with %s.\n", visible(home.Config), count(len(servers), "MCP server"))
				if backup != "" {
					out.printf("The config before it is now %s.\n", visible(backup))
				}
				for _, note := range notes {
					a.notef("Note: %s", note)
				}
				out.printf("\n")
				suggest(out, a.command("doctor"), "check the model and the servers", a.command(`ask "What can you do?"`), "a first run")
			})
		},
	}
	model.register(command)
	command.Flags().StringArrayVar(&clients, "mcp", nil, "import the MCP servers in `FILE`; may be repeated")
	command.Flags().BoolVar(&force, "force", false, "replace the config, keeping the old one as config.yaml.bak")
	return command
}

// importServers reads MCP clients' config files. Of two servers with one name, the first stays.
func (a *app) importServers(files []string) (servers map[string]config.Server, notes []string, err error) {
	servers, notes = map[string]config.Server{}, []string{}
	for _, file := range files {
		data, err := a.readFile(file, ontology.MaxDefinitionBytes)
		if err != nil {
			return nil, nil, err
		}
		found, said, err := tools.Import(file, data)
		if err != nil {
			return nil, nil, err
		}
		notes = append(notes, said...)
		for _, name := range slices.Sorted(maps.Keys(found)) {
			if _, taken := servers[name]; taken {
				notes = append(notes, fmt.Sprintf("%s of %s was left out: an earlier file has a server of that name", name, file))
			} else {
				servers[name] = found[name]
			}
		}
	}
	return servers, notes, nil
}

func configText(route config.Route, servers map[string]config.Server) []byte {
	text := "# Tidemark's settings. ${VAR} and ${file:PATH} refer to secrets.\n" +
		yamlText(config.Config{Models: map[string]config.Route{config.DefaultRoute: route}}) + "\n"
	if len(servers) == 0 {
		text += serversExample
	} else {
		text += yamlText(config.Config{Servers: servers})
	}
	return []byte(text + "\n" + policyExample)
}

// yamlText spells settings as block YAML, by their json tags.
func yamlText(settings config.Config) string {
	text, err := yaml.JSONToYAML(ontology.JSON(settings))
	if err != nil {
		panic(err) // the JSON is our own
	}
	return string(text)
}

// writeConfig replaces a different config only under force, and returns where it moved that one.
func writeConfig(path string, text []byte, force bool) (backup string, err error) {
	switch old, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", err
	case string(old) == string(text):
		return "", nil
	case !force:
		return "", ontology.Failf(ontology.CodeConflict, "%s already exists: edit it, or add --force to replace it", path)
	default:
		backup = path + ".bak"
		if err := os.Rename(path, backup); err != nil {
			return "", fmt.Errorf("keeping the old config: %w", err)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return backup, os.WriteFile(path, text, 0o600)
}
