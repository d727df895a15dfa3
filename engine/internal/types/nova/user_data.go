package nova

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/template"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// The formats of user data.
const (
	formatCFNTools       = "HEAT_CFNTOOLS"
	formatRaw            = "RAW"
	formatSoftwareConfig = "SOFTWARE_CONFIG"
)

// userDataLimit is Nova's, on the base64 form.
const userDataLimit = 65535

var (
	//go:embed guest/boothook.sh
	bootHook string
	//go:embed guest/part_handler.py
	partHandler string
	//go:embed guest/provision.sh
	provisioner string
)

// A part is one file in the message that cloud-init reads.
type part struct{ contentType, name, content string }

// dataPart is a file that the part handler saves for heat-cfntools and os-collect-config.
func dataPart(name, content string) part { return part{"text/x-cfninitdata", name, content} }

// userData returns what Nova hands to the guest, in base64.
func (m machine) userData(ctx context.Context) (string, error) {
	content, err := m.composeUserData(ctx)
	encoded := base64.StdEncoding.EncodeToString([]byte(content))
	// Checked here because Nova's refusal would quote it.
	if err == nil && len(encoded) > userDataLimit {
		err = fmt.Errorf("the user data comes to %d bytes in base64, and Nova takes at most %d", len(encoded), userDataLimit)
	}
	return encoded, err
}

func (m machine) composeUserData(ctx context.Context) (string, error) {
	format, content := m.want.String("user_data_format"), m.want.String("user_data")
	if format == formatCFNTools {
		return message(m.Token, m.cfnToolsParts(content)), nil
	}
	content, err := m.configText(ctx, content)
	if err != nil || format == formatRaw {
		return content, err
	}
	metadata, err := m.guestMetadata(ctx)
	if err != nil {
		return "", err
	}
	if config := parseIgnition(content); config.Values != nil {
		return withIgnitionFiles(config, dump(metadata))
	}
	parts := m.commonParts()
	if content != "" {
		parts = append(parts, usersPart(content))
	}
	return message(m.Token, append(parts, dataPart("cfn-init-data", dump(metadata)))), nil
}

func dump(metadata *value.Map) string {
	return template.DumpJSON(value.Reveal(resource.ShownMetadata(metadata)), false)
}

func (m machine) commonParts() []part {
	config, hook := "output: {all: '| tee -a /var/log/cloud-init-output.log'}\n", bootHook
	if m.login != "" {
		config, hook = config+"user: "+m.login+"\n", hook+"add_login "+m.login+"\n"
	}
	return []part{
		{"text/cloud-config", "cloud-config", config},
		{"text/cloud-boothook", "boothook.sh", hook},
		{"text/part-handler", "part-handler.py", partHandler},
	}
}

// cfnToolsParts runs the user's script, and tells cfn-init its metadata and where to ask for more.
func (m machine) cfnToolsParts(script string) []part {
	parts := append(m.commonParts(), dataPart("cfn-userdata", script), part{"text/x-shellscript", "provision.sh", provisioner})
	if m.Metadata.Len() > 0 {
		parts = append(parts, dataPart("cfn-init-data", dump(m.Metadata)))
	}
	endpoint, err := url.Parse(m.Stack.CFNPublicURL)
	if err != nil || endpoint.Host == "" {
		return parts // there is no endpoint that guests can reach
	}
	secure := 0
	if endpoint.Scheme == "https" {
		secure = 1
	}
	return append(parts, dataPart("cfn-metadata-server", m.Stack.CFNPublicURL+"/v1/"), dataPart("cfn-boto-cfg", fmt.Sprintf(
		"[Boto]\ndebug = 0\nis_secure = %d\nhttps_validate_certificates = 1\ncfn_region_name = heat\ncfn_region_endpoint = %s\n", secure, endpoint.Hostname())))
}

// usersPart nests a multipart message whole. cloud-init tells the type of anything else by its first line.
func usersPart(content string) part {
	if parsed, err := mail.ReadMessage(strings.NewReader(content)); err == nil {
		if contentType := parsed.Header.Get("Content-Type"); isMultipart(contentType) {
			body, _ := io.ReadAll(parsed.Body) // it is in memory
			return part{contentType: contentType, content: string(body)}
		}
	}
	return part{"text/plain", "", content}
}

func isMultipart(contentType string) bool {
	return strings.HasPrefix(strings.ToLower(contentType), "multipart/")
}

// message joins parts into a MIME message. Writing to memory cannot fail.
func message(token string, parts []part) string {
	var out bytes.Buffer
	w := multipart.NewWriter(&out)
	_ = w.SetBoundary("kiln-" + token)
	fmt.Fprintf(&out, "Content-Type: multipart/mixed; boundary=%q\r\nMIME-Version: 1.0\r\n\r\n", w.Boundary())
	for _, p := range parts {
		header := textproto.MIMEHeader{"Content-Type": {p.contentType}}
		if p.name != "" {
			header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": p.name}))
		}
		if !isMultipart(p.contentType) && strings.ContainsFunc(p.content, func(r rune) bool { return r > unicode.MaxASCII }) {
			header.Set("Content-Type", p.contentType+"; charset=utf-8")
			header.Set("Content-Transfer-Encoding", "base64")
			p.content = base64.StdEncoding.EncodeToString([]byte(p.content))
		}
		body, _ := w.CreatePart(header)
		_, _ = io.WriteString(body, p.content)
	}
	_ = w.Close()
	return out.String()
}

// parseIgnition returns content as an Ignition configuration, which is empty if it is not one.
func parseIgnition(content string) resource.Props {
	parsed, _ := value.FromJSON([]byte(content))
	if config := resource.PropsOf(parsed); config.Map("ignition").String("version") != "" {
		return config
	}
	return resource.Props{}
}

// withIgnitionFiles has Ignition, which reads no MIME, write the files that the part handler would.
func withIgnitionFiles(config resource.Props, metadata string) (string, error) {
	storage := config.Map("storage")
	if config.Has("storage") && storage.Values == nil || storage.Has("files") && storage.List("files") == nil {
		return "", errors.New("in an Ignition configuration, storage must be a map and its files a list")
	}
	files := slices.Clone(storage.List("files"))
	for _, directory := range []string{"/var/lib/heat-cfntools", "/var/lib/cloud/data"} {
		file := value.MapOf("path", directory+"/cfn-init-data", "mode", 0o640,
			"contents", value.MapOf("source", "data:;base64,"+base64.StdEncoding.EncodeToString([]byte(metadata))))
		if strings.HasPrefix(config.Map("ignition").String("version"), "2.") {
			file.Set("filesystem", "root")
		}
		files = append(files, file)
	}
	whole, section := config.Values.Clone(), storage.Values.Clone()
	section.Set("files", files)
	whole.Set("storage", section)
	return string(value.JSON(whole)), nil
}
