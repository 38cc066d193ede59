package keeper

import (
	"fmt"
	"os"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/galestream/gale/internal/config"
)

// A keysFile is the path of the keys to S3. It is a [credentials.Provider] that reads them for each request, so the
// file may be rewritten at any time. Its errors reach whoever may describe a topology.
type keysFile string

func (keysFile) IsExpired() bool { return true }

func (f keysFile) Retrieve() (credentials.Value, error) { return f.RetrieveWithCredContext(nil) }

func (f keysFile) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	path := string(f)
	advice := fmt.Sprintf("%s must name a file in AWS's form, whose [default] has aws_access_key_id and aws_secret_access_key",
		config.StateS3Credentials.Name)
	if path == "" {
		return credentials.Value{}, fmt.Errorf("%s is in S3, so %s", config.StateURL.Name, advice)
	}
	if _, err := os.ReadFile(path); err != nil {
		// It is not wrapped, so that nobody takes missing keys for a missing file of state.
		return credentials.Value{}, fmt.Errorf("%s: %s", advice, err.Error())
	}
	// The parser's error is left out, since it quotes the line, which may have the secret.
	keys, err := credentials.NewFileAWSCredentials(path, "default").GetWithContext(nil)
	if err != nil || keys.AccessKeyID == "" || keys.SecretAccessKey == "" {
		return credentials.Value{}, fmt.Errorf("%s, and %s does not", advice, path)
	}
	return keys, nil
}
