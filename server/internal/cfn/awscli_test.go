package cfn_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
)

func TestTheAWSCLIDeploysTheExample(t *testing.T) {
	program, err := exec.LookPath("aws")
	if err != nil {
		t.Skip("needs the program aws, of the package awscli")
	}
	t.Parallel()
	u := logIn(t, kilntest.Start(t, kilntest.WithKeystone()), "demo")
	aws := func(arguments string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), program, strings.Fields("--endpoint-url "+u.k.CFNURL+" cloudformation "+arguments)...)
		command.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true", "AWS_DEFAULT_REGION=RegionOne",
			"AWS_ACCESS_KEY_ID=" + u.key.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + u.key.SecretAccessKey,
		}
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("aws %s: %v\n%s", arguments, err, output)
		}
		return string(output)
	}
	// Left to execute the change set, deploy would sleep for 30 seconds between polls.
	deploy := "deploy --stack-name web --template-file ../../../examples/cloudformation.yaml --no-execute-changeset"
	words := strings.Fields(aws(deploy + " --parameter-overrides Greeting=Hi"))
	aws("execute-change-set --change-set-name " + words[len(words)-1])
	s := u.k.Stack("web").Want("CREATE_COMPLETE")
	mentions(t, aws("describe-stacks --stack-name web"), `"ParameterValue": "Hi"`, `"DisableRollback": false`, s.Text("Page"))
	mentions(t, aws(deploy+" --no-fail-on-empty-changeset"), "No changes to deploy")
}
