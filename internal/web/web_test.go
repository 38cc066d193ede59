package web

import (
	"strings"
	"testing"

	"github.com/galestream/gale/internal/access"
)

// Every daemon serves through here, so a route without a rule stops it, and fails each of its tests.
func TestARouteWithoutARuleStopsTheServer(t *testing.T) {
	server := Server{Routes: []Route{{Pattern: "GET /open", Rule: access.Anyone}, {Pattern: "GET /forgotten"}}}
	if err := server.Serve(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "GET /forgotten declares no access rule") {
		t.Errorf("got %v", err)
	}
}
