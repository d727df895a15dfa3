package kilntest

import "net/http"

// Guest returns a client with no credentials, as software on a server is.
func (k *Kiln) Guest() *Client {
	guest := *k.Client
	guest.Token = ""
	return &guest
}

// StackUser logs in to Keystone with what a resource has handed to its guest.
func (k *Kiln) StackUser(authURL, userID, password, projectID any) *Client {
	k.t.Helper()
	guest := k.Guest()
	reply := guest.Do(http.MethodPost, authURL.(string)+"/auth/tokens", Body{"auth": Body{
		"identity": Body{"methods": []string{"password"}, "password": Body{"user": Body{"id": userID, "password": password}}},
		"scope":    Body{"project": Body{"id": projectID}},
	}}).Want(http.StatusCreated)
	guest.Project, guest.Token = projectID.(string), reply.Header.Get("X-Subject-Token")
	return guest
}
