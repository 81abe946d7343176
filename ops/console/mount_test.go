package console_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

func TestItWorksWhereverItIsMounted(t *testing.T) {
	handler := connect(t, idleApp(t), asAlice).handler
	under := func(pattern string, handler http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle(pattern, handler)
		return mux
	}
	for name, mount := range map[string]struct {
		path    string
		handler http.Handler
	}{
		"at the root":           {"", handler},
		"on a mux":              {"/ops", under("/ops/", handler)},
		"with a wildcard":       {"/t/acme/ops", under("/t/{tenant}/ops/", handler)},
		"stripped":              {"/a/b", http.StripPrefix("/a/b", handler)},
		"stripped with a slash": {"/ops", under("/ops/", http.StripPrefix("/ops/", handler))},
		"named like its API":    {"/api/v1/ops", handler},
		"with a colon":          {"/ops:x", handler},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(mount.handler)
			defer server.Close()
			for _, path := range []string{mount.path, mount.path + "/"} {
				page, landed := browse(t, server.URL+path, "text/html")
				apptest.Equal(t, "address", strings.TrimSuffix(landed, "/"), server.URL+mount.path)
				links := regexp.MustCompile(`(?:href|src)="([^"]+)"`).FindAllStringSubmatch(page, -1)
				apptest.Equal(t, "links", len(links), 5)
				for _, link := range links {
					browse(t, server.URL+mount.path+"/"+link[1], "text/css text/javascript image/svg+xml")
				}
			}
			browse(t, server.URL+mount.path+"/"+consoleapi.RouteStatus, "application/json")
		})
	}
}

// browse returns the body at an address, and where redirects led.
func browse(t *testing.T, address, mediaTypes string) (body, landed string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	apptest.Must(t, err)
	request.Header.Set("Accept", mediaTypes)
	response, err := http.DefaultClient.Do(request)
	apptest.Must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	apptest.Must(t, err)
	mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	if response.StatusCode != http.StatusOK || !strings.Contains(mediaTypes, mediaType) {
		t.Fatalf("%s: %s, %s: %.200s", address, response.Status, mediaType, content)
	}
	if path := response.Request.URL.Path; mediaType == "text/html" && path != "" && !strings.HasSuffix(path, "/") {
		t.Errorf("the page's relative links do not hold at %s", path)
	}
	return string(content), response.Request.URL.String()
}

func TestAMisspeltRouteIsNotThePage(t *testing.T) {
	c := connect(t, idleApp(t), asAlice)
	for _, route := range []string{"api/v1/statuses", "api/v2/status", "api/v1/ready/", "assets/gone.js"} {
		refused(t, c.get(route), consoleapi.NotFound, route)
	}
}

func TestEveryAnswerForbidsForeignContent(t *testing.T) {
	c := connect(t, idleApp(t), asAlice)
	for _, route := range []string{"", "assets/icon.svg", consoleapi.RouteEvents, "api/v1/nothing"} {
		header := c.get(route).Header()
		policy := header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") ||
			strings.Contains(policy, "unsafe") {
			t.Errorf("%q has the policy %q", route, policy)
		}
		apptest.Equal(t, "sniffing", header.Get("X-Content-Type-Options"), "nosniff")
		apptest.Equal(t, "caching", header.Get("Cache-Control"), "no-store")
	}
}
