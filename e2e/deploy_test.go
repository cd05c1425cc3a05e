package e2e

import (
	"crypto/rand"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// composeService is a service as `docker-compose config` resolves it.
type composeService struct {
	Image, Restart string
	Command        []string
	Environment    map[string]string
	Healthcheck    *struct{ Test []string }
	Ports          []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes []struct{ Type, Source string }
}

// atRoot runs a program that must succeed in the repository's root, and returns its stdout.
func atRoot(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	command.Dir, command.Env = "..", append(os.Environ(), env...)
	got := launch(t, command).wait()
	require.Zero(t, got.code, "%s: %s%s", program, got.stdout, got.stderr)
	return got.stdout
}

func composeServices(t *testing.T) map[string]composeService {
	t.Helper()
	rig.Real(t)
	secrets := filepath.Join(t.TempDir(), "env")
	atRoot(t, nil, "deploy/compose/make-env.sh", secrets)
	resolved := atRoot(t, nil, "docker-compose", "--env-file", secrets, "--profile", "vllm", "config", "--format", "json")
	return decode[struct{ Services map[string]composeService }](t, resolved).Services
}

func TestComposeFile(t *testing.T) {
	t.Parallel()
	services := composeServices(t)
	require.Contains(t, services, "vllm")
	for name, service := range services {
		if service.Image != "" {
			assert.Regexp(t, `:v?\d+\.\d+`, service.Image, "%s has a pinned image", name)
		}
		if service.Restart == "unless-stopped" {
			assert.NotNil(t, service.Healthcheck, "%s has a health check", name)
		}
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
		for _, volume := range service.Volumes {
			if volume.Type == "bind" {
				assert.FileExists(t, volume.Source, name)
			}
		}
	}
	bare := launch(t, exec.Command("docker-compose", "-f", "../docker-compose.yml", "--env-file", os.DevNull, "config")).wait()
	assert.NotZero(t, bare.code, "there are no default passwords")
	assert.Contains(t, bare.stderr, "make-env.sh")
}

func TestKubernetesManifests(t *testing.T) {
	t.Parallel()
	rig.Real(t)
	manifests := filepath.Join(t.TempDir(), "all.yaml")
	atRoot(t, nil, "kustomize", "build", "deploy", "-o", manifests)
	report := atRoot(t, nil, "kubernetes-validate", "--strict", manifests)
	assert.Equal(t, 2, strings.Count(report, "passed for resource deployment/"), report)
}

// TestDeployedConfig runs deploy/config.yaml with the variables that
// docker-compose.yml gives it. Only the addresses differ.
func TestDeployedConfig(t *testing.T) {
	t.Parallel()
	services, namespace := composeServices(t), "e2e-"+strings.ToLower(rand.Text())
	h := newHome(t, "")
	for name, value := range services["tidemark"].Environment {
		h = h.with(name + "=" + value)
	}
	temporal := []string{"TEMPORAL_ADDRESS=" + realService(t, "TIDEMARK_TEST_TEMPORAL"), "TEMPORAL_NAMESPACE=" + namespace}
	h = h.with(temporal...).with("LISTEN=127.0.0.1:0", "MODEL_URL="+h.rigURL+"/v1", "JOURNAL_URL="+newDatabase(t).String(),
		"NEO4J_URL="+realService(t, "TIDEMARK_TEST_NEO4J"), "NEO4J_PASSWORD="+realService(t, "TIDEMARK_TEST_NEO4J_PASSWORD"))
	config, err := os.ReadFile("../deploy/config.yaml")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(h.dir, "config.yaml"), config, 0o600))

	assert.Contains(t, h.refused("serve").Message, "temporal operator namespace create")
	atRoot(t, temporal, "sh", "deploy/compose/temporal-setup.sh", "namespace")
	t.Cleanup(func() { removeSchedules(t, namespace, "") })
	h.serve()
	worker := h.worker("--probes", "127.0.0.1:0")
	assert.Equal(t, ontology.Completed, h.run(strings.Replace(oneStep, "one-step", namespace, 1)).Status)

	probes := regexp.MustCompile(`"serving probes","address":"(.+?)"`).FindStringSubmatch(worker.stderr.String())
	require.NotNil(t, probes, worker.stderr.String())
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/api/runs": http.StatusNotFound} {
		response, err := http.Get("http://" + probes[1] + path)
		require.NoError(t, err)
		response.Body.Close()
		assert.Equal(t, want, response.StatusCode, path)
	}
}
