package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/tools/toolstest"
	"github.com/tidemark-run/tidemark/ontology"
)

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// listen runs a program that listens on $PORT.
func listen(t *testing.T, port, program string, args ...string) (stop func()) {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "PORT="+port)
	require.NoError(t, cmd.Start())
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(stop)
	eventually(t, func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	return stop
}

func TestServerEverything(t *testing.T) {
	rig.Real(t)
	exercise := func(t *testing.T, c client) {
		tools, err := c.List(t.Context(), "s")
		require.NoError(t, err)
		for _, tool := range tools {
			_ = tool.Validate([]byte("{}"))
			assert.NotNil(t, tool.schema, "the schema of %s compiles", tool.Name)
		}
		assert.Contains(t, c.call("echo", `{"message":"tide"}`).Text, "tide")
		assert.Len(t, c.call("get-tiny-image", "").Images, 1)
		assert.Contains(t, c.call("get-resource-links", `{"count":1}`).Text, "[link: ")
		assert.Contains(t, c.call("get-resource-reference", `{"resourceType":"Blob"}`).Text, "bytes, not shown]")
		assert.Contains(t, string(c.call("get-structured-content", `{"location":"Chicago"}`).Structured), "temperature")
		assert.True(t, c.call("get-sum", `{"a":"x"}`).IsError)
	}
	t.Run("stdio", func(t *testing.T) { exercise(t, connect(t, config.Server{Command: "mcp-server-everything"})) })
	for mode, path := range map[string]string{"streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(mode, func(t *testing.T) {
			port := freePort(t)
			stop := listen(t, port, "mcp-server-everything", mode)
			c := connect(t, config.Server{URL: "http://127.0.0.1:" + port + path})
			exercise(t, c)
			stop()
			listen(t, port, "mcp-server-everything", mode)
			assert.Contains(t, c.call("echo", `{"message":"again"}`).Text, "again")
		})
	}
}

func TestServerGit(t *testing.T) {
	rig.Real(t)
	t.Parallel()
	repo := t.TempDir()
	require.NoError(t, exec.Command("git", "init", "-q", repo).Run())
	require.NoError(t, os.WriteFile(filepath.Join(repo, "tide.txt"), nil, 0o600))
	c := connect(t, config.Server{Command: "mcp-server-git"})
	assert.True(t, c.tool("git_status").ReadOnly)
	assert.False(t, c.tool("git_commit").ReadOnly)
	assert.Error(t, c.tool("git_status").Validate([]byte("{}")))
	assert.Contains(t, c.call("git_status", string(ontology.JSON(map[string]string{"repo_path": repo}))).Text, "tide.txt")
}

func TestClientCredentialsFromARealIssuer(t *testing.T) {
	rig.Real(t)
	port := freePort(t)
	issuer := "http://127.0.0.1:" + port
	listen(t, port, "node-with-oidc-provider", "-e", `
		const {default: Provider} = await import('oidc-provider');
		new Provider('`+issuer+`', {
			clients: [{client_id: 'tidemark', client_secret: 's/+ %', grant_types: ['client_credentials'], redirect_uris: [], response_types: []}],
			ttl: {ClientCredentials: 5},
			features: {clientCredentials: {enabled: true}, resourceIndicators: {
				defaultResource: () => 'urn:billing',
				getResourceServerInfo: () => ({scope: 'charge', audience: 'billing', accessTokenFormat: 'jwt'})}},
		}).listen(process.env.PORT, '127.0.0.1');`, "--input-type=module")
	t.Cleanup(http.DefaultClient.CloseIdleConnections)
	provider, err := oidc.NewProvider(t.Context(), issuer)
	require.NoError(t, err)
	// The tokens live for less than the margin at which they are renewed. Expiry itself would make this a timed test.
	verifier := provider.Verifier(&oidc.Config{ClientID: "billing", SkipExpiryCheck: true})

	host := toolstest.NewHost(t)
	host.Use(func(w http.ResponseWriter, r *http.Request, method string, next http.Handler) {
		var claims struct{ Scope, JTI string }
		token, err := verifier.Verify(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if err != nil || token.Claims(&claims) != nil || claims.Scope != "charge" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if method == "tools/call" {
			host.Add("token " + claims.JTI)
		}
		next.ServeHTTP(w, r)
	})
	settings := host.Settings()
	settings.Auth = &config.ClientCredentials{Issuer: issuer, ClientID: "tidemark", ClientSecret: "s/+ %", Scopes: []string{"charge"}}
	c := connect(t, settings)
	c.call("write", "")
	c.call("write", "")
	used := host.Events("token")
	require.Len(t, used, 2)
	assert.NotEqual(t, used[0], used[1])
}

// actAsConformanceClient calls each tool of the suite's server, and exits.
func actAsConformanceClient(url string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	f, err := NewFleet(map[string]config.Server{"s": {URL: url, Auth: conformanceCredentials(url)}}, nil)
	if err != nil {
		panic(err)
	}
	tools, err := f.List(ctx, "s")
	for _, tool := range tools {
		if _, err = f.Call(ctx, Call{Tool: tool, Arguments: json.RawMessage(`{"a":2,"b":3}`)}); err != nil {
			break
		}
	}
	if f.Close(); err != nil {
		panic(err)
	}
	os.Exit(0)
}

// conformanceCredentials returns the client that a scenario provides, if it does, with the issuer that a user would look up.
func conformanceCredentials(url string) *config.ClientCredentials {
	var auth config.ClientCredentials
	if json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &auth) != nil || auth.ClientID == "" {
		return nil
	}
	response, err := http.Get(strings.TrimSuffix(url, "/mcp") + "/.well-known/oauth-protected-resource/mcp")
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	var resource struct {
		Issuers []string `json:"authorization_servers"`
	}
	if err := json.NewDecoder(response.Body).Decode(&resource); err != nil {
		panic(err)
	}
	auth.Issuer = resource.Issuers[0]
	return &auth
}

func TestConformance(t *testing.T) {
	rig.Real(t)
	self, err := os.Executable()
	require.NoError(t, err)
	for scenario, checks := range map[string][]string{
		"initialize": {"mcp-client-initialization"},
		"tools_call": {"tool-add-numbers"},
		"sse-retry":  {"client-sse-graceful-reconnect", "client-sse-last-event-id"}, // its third check is timed

		"auth/client-credentials-basic": {"client-credentials-basic-auth", "valid-bearer-token"},
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			output, _ := exec.Command("mcp-conformance", "client", "--command", self, "--scenario", scenario, "-o", dir).CombinedOutput()
			files, _ := filepath.Glob(filepath.Join(dir, scenario+"*", "checks.json"))
			require.Len(t, files, 1, string(output))
			data, err := os.ReadFile(files[0])
			require.NoError(t, err)
			var results []struct{ ID, Status string }
			require.NoError(t, json.Unmarshal(data, &results))
			for _, check := range checks {
				assert.Contains(t, fmt.Sprint(results), "{"+check+" SUCCESS}", string(output))
			}
			assert.NotContains(t, string(output), "panic")
		})
	}
}
