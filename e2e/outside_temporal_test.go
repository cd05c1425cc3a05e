package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// selfSigned writes cert.pem and key.pem, good for both ends of a loopback connection, and returns their settings.
func (h *home) selfSigned() *tls.Config {
	h.t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(h.t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = "tidemark-test"
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(h.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(h.t, err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	material := config.TLS{CA: encode("CERTIFICATE", cert), Cert: encode("CERTIFICATE", cert), Key: encode("PRIVATE KEY", key)}
	h.write("cert.pem", material.Cert)
	h.write("key.pem", material.Key)
	settings, err := material.Config()
	require.NoError(h.t, err)
	return settings
}

// mutualTLS puts a gRPC server behind a listener that demands a client certificate.
func mutualTLS(t *testing.T, settings *tls.Config, server string) (address string) {
	settings.ClientAuth, settings.ClientCAs, settings.NextProtos = tls.RequireAndVerifyClientCert, settings.RootCAs, []string{"h2"}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", settings)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either side's end is the other's
		to.Close()
	}
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			if back, err := net.Dial("tcp", server); err == nil {
				go relay(front, back)
				go relay(back, front)
			}
		}
	}()
	return listener.Addr().String()
}

// One engine's embedded server is the other's outside Temporal.
func TestOutsideTemporal(t *testing.T) {
	t.Parallel()
	host := newHome(t, "").engine()
	h := newHome(t, "").with("KEY=" + host.Token)
	address := mutualTLS(t, h.selfSigned(), host.Temporal)
	const ca, pair = `ca: "${file:$WORK/cert.pem}"`, `, cert: "${file:$WORK/cert.pem}", key: "${file:$WORK/key.pem}"`
	configure := func(queue, tls string) {
		h.configure(fmt.Sprintf(`temporal: {address: %q, api_key: "${KEY}", task_queue: %s, tls: {%s}}`, address, queue, tls))
	}

	assert.Contains(t, h.refused("worker").Message, "temporal.address")
	configure("guest", ca)
	assert.Contains(t, h.refused("worker").Message, "Temporal at "+address, "no client certificate")
	configure("guest", ca+pair)
	assert.Contains(t, h.with("KEY=wrong").refused("worker").Message, "unauthorized")
	configure("tidemark", ca+pair)
	assert.Contains(t, h.refused("worker").Message, "another journal")
	configure("guest", ca+pair)
	assert.Equal(t, ontology.Completed, h.run(oneStep).Status)
	assert.Contains(t, h.refused("worker").Message, "SQLite files serve one process")

	h.configure("temporal: {profile: team, task_queue: guest}")
	h = h.with("TEMPORAL_API_KEY="+host.Token, "TEMPORAL_CONFIG_FILE="+h.write("temporal.toml", fmt.Sprintf(`
[profile.team]
address = %q
tls = {server_ca_cert_path = "cert.pem", client_cert_path = "cert.pem", client_key_path = "key.pem"}`, host.Temporal)))
	assert.Contains(t, h.refused("run", "one-step").Message, "Temporal at "+host.Temporal, "the profile's address has no TLS")
	assert.Equal(t, ontology.Completed, h.with("TEMPORAL_ADDRESS="+address).run(oneStep).Status)
}

func TestListenerWithTLS(t *testing.T) {
	t.Parallel()
	h := newHome(t, `tls: {cert: "${file:$WORK/cert.pem}", key: "${file:$WORK/key.pem}"}`)
	trusting := &http.Client{Transport: &http.Transport{TLSClientConfig: h.selfSigned(), ForceAttemptHTTP2: true}}
	serve := h.serve("--json")
	serve.await("}")
	response, err := trusting.Get(decode[engineInfo](t, serve.stdout.String()).API + "/readyz")
	require.NoError(t, err)
	response.Body.Close()
	assert.Equal(t, http.StatusOK, response.StatusCode)
	assert.NotNil(t, response.TLS)
	h.ok("runs")
	h.terminate()
	assert.Zero(t, serve.wait().code)
}
