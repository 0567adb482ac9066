package api

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/document"
)

// The OpenAPI document is made of the table of operations, the Go types that they name, and the
// guard's roles. A test holds it to the routes, and to what they take and answer.

const v1 = "/api/v1/"

type object = map[string]any

func (s *server) openAPI(w http.ResponseWriter, _ *http.Request) {
	paths, types := map[string]object{}, schemas{}
	for _, op := range operations() {
		method, path, _ := strings.Cut(op.route, " ")
		if paths[v1+path] == nil {
			paths[v1+path] = object{}
		}
		paths[v1+path][strings.ToLower(method)] = op.describe(types, readable[method+" "+v1+path])
	}
	answer(w, object{
		"openapi":  "3.1.0",
		"info":     object{"title": "dorisync", "version": s.version},
		"paths":    paths,
		"security": []object{{"token": []string{}}, {}},
		"components": object{
			"schemas":         types,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "description": "Needed if the daemon has tokens."}},
		},
	}, nil)
}

func (op operation) describe(types schemas, readable bool) object {
	content := func(value any, request bool) object {
		return object{"application/json": object{"schema": types.of(reflect.TypeOf(value), request)}}
	}
	responses := object{"default": object{
		"description": "400 a wrong request, or a server that is not ready for it; 401 no token; 403 too weak a token; " +
			"404 no such job or entry; 409 a conflict with another job, or with this one's state; 413 too large a body; " +
			"500 a failure of the store or of a server.",
		"content": content(failure{}, false),
	}}
	for _, status := range op.statuses {
		responses[strconv.Itoa(status)] = object{"description": http.StatusText(status), "content": content(op.reply, false)}
	}
	parameters := []object{}
	if strings.Contains(op.route, "{name}") {
		parameters = append(parameters, object{"name": "name", "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, p := range op.query {
		schema := types.of(reflect.TypeOf(p.otherwise), true)
		schema["default"] = p.otherwise
		parameters = append(parameters, object{"name": p.name, "in": "query", "description": p.means, "schema": schema})
	}
	described := object{"operationId": op.id, "summary": op.summary, "description": "Needs an admin token.", "parameters": parameters, "responses": responses}
	if readable {
		described["description"] = "A read-only token will do."
	}
	if op.request != nil {
		described["requestBody"] = object{"required": !op.bodyOptional, "content": content(op.request, true)}
	}
	return described
}

// schemas are those of the structs, by name.
type schemas object

var jsonTypes = map[reflect.Kind]string{
	reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer", reflect.Float64: "number", reflect.String: "string",
}

// of describes what encoding/json makes of a type. A request may leave any key out.
func (all schemas) of(t reflect.Type, request bool) object {
	switch words := document.WordsOf(t); {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[time.Duration]():
		return object{"type": "integer", "description": "Nanoseconds."}
	case t == reflect.TypeFor[[]byte]():
		return object{"type": "string", "contentEncoding": "base64"}
	case t.Kind() == reflect.Interface:
		return object{}
	case t.Kind() == reflect.Pointer:
		return all.of(t.Elem(), request)
	case t.Kind() == reflect.Slice:
		return object{"type": "array", "items": all.of(t.Elem(), request)}
	case t.Kind() == reflect.Map:
		return object{"type": "object", "additionalProperties": orNull(all.of(t.Elem(), request), t.Elem().Kind() == reflect.Pointer)}
	case t.Kind() == reflect.Struct:
		return object{"$ref": "#/components/schemas/" + all.add(t, request)}
	case words != nil && request:
		return object{"type": "string", "enum": append(words, "")} // which stands for the default
	case words != nil:
		return object{"type": "string", "enum": words}
	}
	return object{"type": jsonTypes[t.Kind()]}
}

func (all schemas) add(t reflect.Type, request bool) (name string) {
	if name = schemaName(t); all[name] != nil {
		return name
	}
	properties, required := object{}, []string{}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	all[name] = schema
	for _, f := range document.Fields(t) {
		kind, always := f.Type.Kind(), !f.Optional && !request
		properties[f.Key] = orNull(all.of(f.Type, request), always && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map))
		if slices.Contains(blankable[t], f.Key) {
			properties[f.Key] = object{"type": "string", "enum": append(document.WordsOf(f.Type), "")}
		}
		if always {
			required = append(required, f.Key)
			schema["required"] = required
		}
	}
	return name
}

func schemaName(t reflect.Type) string {
	return cmp.Or(schemaNames[t], strings.ToUpper(t.Name()[:1])+t.Name()[1:])
}

func orNull(schema object, nullable bool) object {
	if nullable {
		return object{"anyOf": []object{schema, {"type": "null"}}}
	}
	return schema
}
