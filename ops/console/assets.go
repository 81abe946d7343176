package console

import (
	"cmp"
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed assets
var assets embed.FS

const pageFile = "assets/index.html"

func assetRoutes() []route {
	names, _ := fs.Glob(assets, "assets/*") // only a malformed pattern fails
	var routes []route
	for _, name := range names {
		if name != pageFile {
			serve := func(w http.ResponseWriter, _ request) { serveAsset(w, name) }
			routes = append(routes, route{suffix: name, method: http.MethodGet, serve: serve})
		}
	}
	return routes
}

func serveAsset(w http.ResponseWriter, name string) {
	// Not package mime, which takes the word of the machine's own tables.
	mediaTypes := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	content, err := assets.ReadFile(name)
	if err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", mediaTypes[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content) // a client that has left needs no answer
}

// namesPage reports whether a path that is no route can be where the console is
// mounted. A script that misspells a route must not get a page with status 200.
func namesPage(r *http.Request) bool {
	sent := pathAsSent(r)
	return strings.Contains(r.Header.Get("Accept"), "text/html") || !strings.Contains(sent, "/api/") && !strings.Contains(sent, "/assets/")
}

// servePage first adds the slash that the page's relative links depend on.
func servePage(w http.ResponseWriter, r request) {
	if sent := pathAsSent(r.Request); !strings.HasSuffix(sent, "/") {
		// Relative, unlike http.Redirect, so that it also holds behind a proxy.
		w.Header().Set("Location", "./"+path.Base(sent)+"/")
		w.WriteHeader(http.StatusTemporaryRedirect)
		return
	}
	serveAsset(w, pageFile)
}

// pathAsSent is the path before any prefix was stripped.
func pathAsSent(r *http.Request) string {
	sent, _, _ := strings.Cut(cmp.Or(r.RequestURI, r.URL.RequestURI()), "?")
	return sent
}
