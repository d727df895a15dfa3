// Package dashboard serves Kiln's web page. The page is the files of web/, as
// they are: plain ES modules that call the REST API like any other client.
package dashboard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"strings"
	"time"
)

//go:embed web
var files embed.FS

// policy lets the page run only its own files and call only Kiln. With Trusted
// Types the browser also refuses to parse any string as HTML, so a user's text
// cannot become markup even by a mistake.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types layout-worker"

// Path is where the page lives. Its own addresses are all relative, so a proxy may add a prefix.
const Path = "/ui/"

// Serve answers a GET for Path, what is under it, or Path without its final slash.
func Serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	name, under := strings.CutPrefix(r.URL.Path, Path)
	if !under {
		// http.Redirect would make the address absolute, and so lose a proxy's prefix.
		header.Set("Location", strings.TrimSuffix(Path[1:]+"?"+r.URL.RawQuery, "?"))
		w.WriteHeader(http.StatusFound)
		return
	}
	name = cmp.Or(name, "index.html")
	content, err := files.ReadFile("web/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache") // or an upgrade could mix old modules with new
	header.Set("Etag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
