package embedded

import (
	"io/fs"
	"net/http"
	"sync"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/api"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/headers"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"
)

// UIPath is where the handler that UI returns must be mounted, with the prefix left on.
const UIPath = "/temporal"

// UI returns Temporal's web UI. It has no login of its own and acts as an
// administrator, so mount it behind one that also refuses foreign origins.
// It is built on first use.
func (s *Server) UI() http.Handler {
	build := sync.OnceValues(s.buildUI)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler, err := build()
		if err != nil {
			http.Error(w, "Temporal's UI: "+err.Error(), http.StatusInternalServerError)
			return
		}
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", s.network.token.header())
		handler.ServeHTTP(w, r)
	})
}

// buildUI assembles the routes itself, because ui-server's own Server must listen on a port.
func (s *Server) buildUI() (http.Handler, error) {
	settings, err := config.NewConfigProviderWithRefresh(&config.Config{
		TemporalGRPCAddress: s.Address(),
		PublicPath:          UIPath,
		DefaultNamespace:    s.options.Namespace,
		EnableUI:            true,
		DisableNewsFetch:    true,
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err == nil {
		assets, err = fs.Sub(assets, "local")
	}
	if err != nil {
		return nil, err
	}
	e := echo.New()
	e.Pre(route.PublicPath(UIPath))
	e.Use(middleware.Secure())
	if err := route.SetAPIRoutes(e, settings, []api.Middleware{headers.WithForwardHeaders([]string{"Caller-Type"})}); err != nil {
		return nil, err
	}
	route.SetRenderRoute(e, "/")
	return e, route.SetUIRoutes(e, UIPath, assets, settings)
}
