// Package embedded runs a Temporal server and its web UI inside this process, on one SQLite file.
//
// Its only socket is the frontend's, on loopback and behind a token. The
// services, and the clients that Dial makes, call one another in memory.
package embedded

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
	"google.golang.org/grpc"
)

// clusterName is stored in the database. The server panics if it changes.
const clusterName = "active"

// Options configures Start. Every field but Listen is required.
type Options struct {
	// Path is the SQLite file. No other process may have it open.
	Path      string
	Namespace string
	// Listen is the frontend's address. Empty takes a free port on loopback.
	Listen string
	// Token is the API key that every client must present.
	Token string
	// Retention is how long the histories of closed workflows are kept.
	Retention time.Duration
	// Log gets the server's warnings and errors.
	Log *slog.Logger
}

// Server is a running Temporal server.
type Server struct {
	options  Options
	store    *store
	network  *network
	temporal *temporal.ServerFx
	log      *logger
}

// Start creates or upgrades the database and starts the server.
func Start(ctx context.Context, options Options) (_ *Server, err error) {
	allowForSyncs()
	s := &Server{options: options, log: newLogger(options.Log)}
	if s.store, err = openStore(ctx, options); err != nil {
		return nil, fmt.Errorf("open %s: %w", options.Path, err)
	}
	frontend, err := net.Listen("tcp", cmp.Or(options.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start Temporal: %w", err), s.store.db.Close())
	}
	s.network = newNetwork(frontend, options.Token)
	hosts := map[primitives.ServiceName]static.Hosts{}
	for service, endpoint := range s.network.endpoints {
		hosts[service] = static.SingleLocalHost(endpoint.address)
	}
	s.temporal, err = temporal.NewServerFx(s.network.services(s.store),
		temporal.WithConfig(s.config()),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(s.log),
		temporal.WithDynamicConfigClient(tuning()),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithAuthorizer(authorization.NewDefaultAuthorizer()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return bearer(options.Token) }),
	)
	if err == nil {
		err = s.temporal.Start()
	}
	if err != nil {
		_ = frontend.Close()
		return nil, errors.Join(fmt.Errorf("start Temporal: %w", err), s.store.db.Close())
	}
	return s, nil
}

// Address is the frontend's host and port.
func (s *Server) Address() string { return s.network.endpoints[primitives.FrontendService].address }

// Dial returns a client whose calls stay in memory. It sets the address, namespace and credentials.
func (s *Server) Dial(ctx context.Context, options client.Options) (client.Client, error) {
	options.Namespace = s.options.Namespace
	return client.DialContext(ctx, s.network.clientOptions(options, grpc.WithChainUnaryInterceptor(markInterim)))
}

// Stop stops the server and closes its file. Stop its workers first.
func (s *Server) Stop() error {
	s.log.stopping.Store(true)
	return errors.Join(s.temporal.Stop(), s.store.db.Close())
}

func (s *Server) config() *config.Config {
	services := map[string]config.Service{}
	for service := range s.network.endpoints {
		services[string(service)] = config.Service{RPC: config.RPC{BindOnIP: "127.0.0.1"}}
	}
	return &config.Config{
		Global: config.Global{Membership: config.Membership{BroadcastAddress: "127.0.0.1"}},
		Persistence: config.Persistence{
			DefaultStore:     "sqlite",
			VisibilityStore:  "sqlite",
			NumHistoryShards: 1,
			DataStores:       map[string]config.DataStore{"sqlite": {SQL: s.store.config}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: s.Address()},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		Services:            services,
		PublicClient:        config.PublicClient{HostPort: s.Address()},
	}
}

// bearer makes whoever presents this token an administrator, and gives others no rights.
type bearer string

func (b bearer) header() string { return "Bearer " + string(b) }

func (b bearer) GetClaims(info *authorization.AuthInfo) (*authorization.Claims, error) {
	if subtle.ConstantTimeCompare([]byte(info.AuthToken), []byte(b.header())) != 1 {
		return nil, errors.New("wrong API key")
	}
	return &authorization.Claims{System: authorization.RoleAdmin}, nil
}
