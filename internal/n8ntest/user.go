//go:build n8n

package n8ntest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"
)

const password = "Only-for-tests-1"

// transport keeps no connection, so that a call never meets one that n8n is just closing.
var transport = &http.Transport{DisableKeepAlives: true}

// User is signed in to n8n, and acts in their personal project. Team projects need a licence.
type User struct {
	Email       string
	ProjectID   string
	ProjectName string

	n8n    *N8N
	client *http.Client
	apiKey string
}

// Execution is n8n's record of a run.
type Execution struct {
	Mode   string
	Status string
	Data   struct {
		ResultData struct{ Error struct{ Message string } }
	}
}

// Invite adds a member, and with them a project. n8n takes ten invitations in five minutes.
func (n *N8N) Invite(t testing.TB, name string) *User {
	t.Helper()
	email := name + "@example.com"
	var invited struct {
		Data []struct {
			User struct{ InviteAcceptURL string }
		}
	}
	n.Owner.Do(t, "POST", "/rest/invitations", []object{{"email": email, "role": "global:member"}}, &invited)
	link, err := url.Parse(invited.Data[0].User.InviteAcceptURL)
	must(t, err)
	return n.signUp(t, name, "/rest/invitations/accept", object{"token": link.Query().Get("token")})
}

// signUp sends form, with a name and password added, to a route that answers with a session.
func (n *N8N) signUp(t testing.TB, name, path string, form object) *User {
	t.Helper()
	jar, err := cookiejar.New(nil)
	must(t, err)
	u := &User{Email: name + "@example.com", n8n: n, client: &http.Client{Jar: jar, Timeout: patience, Transport: transport}}
	form["firstName"], form["lastName"], form["password"] = name, "Tester", password
	u.Do(t, "POST", path, form, nil)

	var scopes struct{ Data []string }
	u.Do(t, "GET", "/rest/api-keys/scopes", nil, &scopes)
	var key struct{ Data struct{ RawAPIKey string } }
	u.Do(t, "POST", "/rest/api-keys", object{"label": "tests", "scopes": scopes.Data, "expiresAt": nil}, &key)
	var project struct{ Data struct{ ID, Name string } }
	u.Do(t, "GET", "/rest/projects/personal", nil, &project)
	u.apiKey, u.ProjectID, u.ProjectName = key.Data.RawAPIKey, project.Data.ID, project.Data.Name
	return u
}

// Create saves a workflow and returns its id.
func (u *User) Create(t testing.TB, workflow any) string {
	t.Helper()
	var created struct{ ID string }
	u.Do(t, "POST", "/api/v1/workflows", workflow, &created)
	return created.ID
}

// Publish saves and activates a workflow, and returns its id. Publish a sub-workflow before its parent.
// n8n may register the triggers a moment later.
func (u *User) Publish(t testing.TB, workflow any) string {
	t.Helper()
	id := u.Create(t, workflow)
	u.Do(t, "POST", "/api/v1/workflows/"+id+"/activate", nil, nil)
	return id
}

// Unpublish stops a workflow's triggers.
func (u *User) Unpublish(t testing.TB, id string) {
	t.Helper()
	u.Do(t, "POST", "/api/v1/workflows/"+id+"/deactivate", nil, nil)
}

// RunManually does what the editor's button does, from the node named.
func (u *User) RunManually(t testing.TB, id, trigger string) {
	t.Helper()
	u.Do(t, "POST", "/rest/workflows/"+id+"/run", object{"triggerToStartFrom": object{"name": trigger}}, nil)
}

// Executions lists a workflow's newest 250 records with a status, such as success, error or waiting.
func (u *User) Executions(t testing.TB, id, status string) []Execution {
	t.Helper()
	var list struct{ Data []Execution }
	u.Do(t, "GET", "/api/v1/executions?limit=250&includeData=true&workflowId="+id+"&status="+status, nil, &list)
	return list.Data
}

// Do calls n8n's public or editor API, wants success, and decodes the reply into out unless that is nil.
func (u *User) Do(t testing.TB, method, path string, in, out any) {
	t.Helper()
	header := http.Header{"X-N8n-Api-Key": {u.apiKey}}
	var body bytes.Buffer
	if in != nil {
		must(t, json.NewEncoder(&body).Encode(in))
		header.Set("Content-Type", "application/json")
	}
	request, err := http.NewRequestWithContext(t.Context(), method, u.n8n.URL+path, &body)
	must(t, err)
	request.Header = header
	reply, err := send(u.client, request)
	must(t, err)
	if reply.Status >= 300 {
		t.Fatalf("%s %s: want success, got %d %s", method, path, reply.Status, reply.Body)
	}
	if out != nil {
		must(t, json.Unmarshal([]byte(reply.Body), out))
	}
}

// Reply is an HTTP answer, read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes a request with no body and no credentials.
func Send(method, address string) (Reply, error) {
	request, err := http.NewRequest(method, address, nil)
	if err != nil {
		return Reply{}, err
	}
	return send(&http.Client{Timeout: patience, Transport: transport}, request)
}

func send(client *http.Client, request *http.Request) (Reply, error) {
	response, err := client.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, string(body)}, err
}
