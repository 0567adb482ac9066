// Package dashboard is the web page that the daemon serves, and the overview of jobs behind it.
package dashboard

import (
	"embed"
	"net/http"
	"path"
	"strings"
)

//go:embed index.html assets
var files embed.FS

// policy lets the page load its own files and call its own daemon. No string can become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes are not left to the system's table, by which a browser may refuse a module.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Before serves the page's files, and leaves every other request to next. They hold no data, so
// anyone may have them: the page has to load before it can ask for a token, also from a link in an alert.
func Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, "/")
		if name == "" {
			name = "index.html"
		}
		content, err := files.ReadFile(name)
		if err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
			next.ServeHTTP(w, r)
			return
		}
		header := w.Header()
		header.Set("Content-Type", contentTypes[path.Ext(name)])
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-cache")
		_, _ = w.Write(content) // a client that has gone needs no answer
	})
}
