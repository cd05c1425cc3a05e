package e2e

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"

	"github.com/stretchr/testify/require"
)

// visitor is a browser without JavaScript, logged in through a link.
type visitor struct {
	h      *home
	client *http.Client
}

func (h *home) visitor() *visitor {
	h.t.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(h.t, err)
	v := &visitor{h, &http.Client{Jar: jar, Timeout: patience}}
	v.ask(http.MethodGet, strings.TrimPrefix(strings.TrimSpace(h.ok("open")), h.engine().API), "")
	return v
}

// visited is a page, after any redirects.
type visited struct {
	*http.Response
	html string
}

// ask sends a form, given as a query string, and headers as name and value.
func (v *visitor) ask(method, path, form string, headers ...string) visited {
	v.h.t.Helper()
	request, err := http.NewRequestWithContext(v.h.t.Context(), method, v.h.engine().API+path, strings.NewReader(form))
	require.NoError(v.h.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.client.Do(request)
	require.NoError(v.h.t, err)
	defer response.Body.Close()
	html, err := io.ReadAll(response.Body)
	require.NoError(v.h.t, err)
	return visited{response, string(html)}
}

func (v *visitor) get(path string) string {
	v.h.t.Helper()
	page := v.ask(http.MethodGet, path, "")
	require.Equal(v.h.t, http.StatusOK, page.StatusCode, "%s: %s", path, page.html)
	return page.html
}

func (v *visitor) post(path, form string) visited {
	v.h.t.Helper()
	page := v.ask(http.MethodPost, path, form)
	require.Equal(v.h.t, http.StatusOK, page.StatusCode, "%s: %s", path, page.html)
	return page
}
