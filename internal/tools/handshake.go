package tools

import (
	"context"
	"encoding/json"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

type clientInfo struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

var self = sync.OnceValue(func() *clientInfo {
	info := &clientInfo{Name: "tidemark", Version: "(devel)"}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		info.Version = build.Main.Version
	}
	return info
})

// handshake settles the protocol version. It tries initialize first and the
// stateless protocol second: a stateless server refuses initialize at once,
// while an older server may ignore server/discover, or crash on it.
func (c *session) handshake(ctx context.Context) *Error {
	reply, failure := c.wire.exchange(ctx, c.newRequest(mcp.MethodInitialize, map[string]any{
		"protocolVersion": mcp.LATEST_LEGACY_PROTOCOL_VERSION, "clientInfo": self(), "capabilities": struct{}{},
	}))
	switch {
	case failure == nil && reply.Error == nil:
		return c.initialized(ctx, reply.Result)
	case failure == nil:
		failure = refused(c.server.name, "refused the handshake: %s", reply.Error.Message)
	case !otherGeneration(failure.status):
		return failure
	}
	if stateless, other := c.discover(ctx); stateless || other != nil && other.Transient {
		return other
	}
	return failure
}

// otherGeneration reports whether a status is how a server refuses a protocol or a transport that it lacks.
func otherGeneration(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

func (c *session) initialized(ctx context.Context, raw json.RawMessage) *Error {
	var result struct {
		ProtocolVersion string `json:"protocolVersion"`
	}
	// The first SDKs answer 2024-10-07, whose tools are those of 2024-11-05.
	if json.Unmarshal(raw, &result) != nil || !mcp.IsValidProtocolVersion(result.ProtocolVersion) && result.ProtocolVersion != "2024-10-07" {
		return refused(c.server.name, "speaks protocol version %q, which Tidemark does not", result.ProtocolVersion)
	}
	c.setVersion(result.ProtocolVersion)
	// Some servers refuse this notification yet work. A broken session fails the listing that follows.
	_ = c.notify(ctx, mcp.MethodNotificationInitialized, nil)
	return nil
}

// discover tries the stateless protocol, and reports whether the server knows it.
func (c *session) discover(ctx context.Context) (bool, *Error) {
	c.setVersion(mcp.LATEST_PROTOCOL_VERSION)
	reply, failure := c.request(ctx, mcp.MethodServerDiscover, &params{}, nil)
	if failure != nil {
		return false, failure
	}
	if reply.Error != nil {
		return reply.Error.Code == mcp.UNSUPPORTED_PROTOCOL_VERSION,
			refused(c.server.name, "shares no protocol version with Tidemark: %s", reply.Error.Message)
	}
	var result mcp.DiscoverResult
	if json.Unmarshal(reply.Result, &result) != nil {
		return false, nil
	}
	version := mcp.NegotiateMutuallySupportedVersion(result.SupportedVersions)
	if !mcp.IsModernProtocol(version) {
		return false, nil
	}
	c.setVersion(version)
	if offer := result.Capabilities.Tools; offer != nil && offer.ListChanged {
		c.server.work.Go(c.subscribe)
	}
	return true, nil
}

func (c *session) setVersion(version string) {
	c.version = version
	if web, ok := c.wire.(*webWire); ok {
		web.Interface.(transport.HTTPConnection).SetProtocolVersion(version)
	}
}

// subscribe listens for changes of the tool list for as long as the session lasts.
func (c *session) subscribe() {
	for pause := time.Second; ; pause = min(2*pause, listingLife) {
		filter := &mcp.SubscriptionFilter{ToolsListChanged: true}
		if reply, _ := c.request(c.life, mcp.MethodSubscriptionsListen, &params{Notifications: filter}, nil); reply != nil && reply.Error != nil {
			return
		}
		c.toolsChanged() // a change may go unheard while the stream is down
		select {
		case <-c.life.Done():
			return
		case <-time.After(pause):
		}
	}
}
