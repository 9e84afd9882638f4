package serve

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

var paths = regexp.MustCompile(`(?i)^/v1/models/([^/:]+)(?:/versions/(\d+)|/labels/([^/:]+))?(:predict|:classify|:regress|/metadata)?$`)

// route is what a path asks for.
type route struct{ name, version, label, verb string }

func (h *Handler) routeOf(path string) (route, bool) {
	const prefix, verb = "/v1/models/", ":predict"
	if name := h.options.Name; path == prefix+name+verb {
		return route{name: name, verb: verb}, true
	}
	parts := paths.FindStringSubmatch(path)
	if parts == nil {
		return route{}, false
	}
	return route{parts[1], parts[2], parts[3], strings.ToLower(parts[4])}, true
}

func (h *Handler) answer(w http.ResponseWriter, r *http.Request) error {
	to, known := h.routeOf(r.URL.Path)
	posts, model := strings.HasPrefix(to.verb, ":"), h.current.Load()
	switch {
	case !known && !strings.HasPrefix(strings.ToLower(r.URL.Path), "/v1/"):
		return failf(http.StatusNotFound, "Not found: the model is at /v1/models/%s", h.options.Name)
	case !known || posts != (r.Method == http.MethodPost) || !posts && r.Method != http.MethodGet && r.Method != http.MethodHead:
		return invalidf("Malformed request: use POST /v1/models/%[1]s:predict, GET /v1/models/%[1]s or GET /v1/models/%[1]s/metadata", h.options.Name)
	case to.name != h.options.Name || !model.is(to.version):
		return to.notFound()
	case to.label != "":
		return invalidf("Unrecognized servable version label: this server has no labels")
	}
	switch to.verb {
	case "":
		return h.writeStatus(w, model)
	case "/metadata":
		return h.writeMetadata(w, model)
	case ":predict":
		return h.predict(w, r, model)
	}
	return invalidf("the signature %q has the method %s; use :predict", signatureName, methodName)
}

// is reports whether the model is the version that a path names, if it names one.
func (v *version) is(digits string) bool {
	if digits == "" {
		return true
	}
	number, err := strconv.ParseInt(digits, 10, 64)
	return err == nil && number == v.number
}

// notFound has TensorFlow Serving's words, which clients look for.
func (to route) notFound() error {
	switch status := to.verb == ""; {
	case status && to.version == "":
		return failf(http.StatusNotFound, "Could not find any versions of model %.200s", to.name)
	case status:
		return failf(http.StatusNotFound, "Could not find version %.20s of model %.200s", to.version, to.name)
	case to.version == "":
		return failf(http.StatusNotFound, "Servable not found for request: Latest(%.200s)", to.name)
	}
	return failf(http.StatusNotFound, "Servable not found for request: Specific(%.200s, %.20s)", to.name, to.version)
}
