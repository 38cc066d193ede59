//go:build pipelines

package supervisor_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/zkstate"
)

const (
	s3Bucket = "checkpoints"
	s3KeyID  = "gale"
	s3Secret = "a-secret-of-this-test"
)

// startS3 runs SeaweedFS on loopback, with one bucket, and returns its address.
func startS3(t *testing.T) string {
	weed, err := exec.LookPath("weed")
	if err != nil {
		t.Fatalf("install SeaweedFS, such as with `micromamba create -p DIR -c conda-forge seaweedfs`: %v", err)
	}
	dir := t.TempDir()
	users := filepath.Join(dir, "users.json")
	writeFile(t, users, fmt.Sprintf(`{"identities": [{"name": "gale", "credentials": [{"accessKey": %q, "secretKey": %q}],
		"actions": ["Admin", "Read", "Write", "List"]}]}`, s3KeyID, s3Secret))
	arguments := []string{
		"-logtostderr", "server", "-ip=127.0.0.1", "-dir=" + dir, "-master.telemetry=false", "-master.electionTimeout=1s",
		"-master.volumeSizeLimitMB=16", "-volume.max=100", "-volume.preStopSeconds=0",
		"-s3", "-s3.config=" + users, "-s3.port.iceberg=0",
	}
	ports := map[string]int{}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		port, grpcPort := testenv.FreePort(t), testenv.FreePort(t)
		ports[part] = port
		arguments = append(arguments, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, grpcPort))
		t.Cleanup(func() { // it leaves its sockets behind
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-%d.sock", part, port))
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, grpcPort))
		})
	}
	server := exec.Command(weed, arguments...)
	server.Dir = dir
	testenv.StartCommand(t, server)

	address := fmt.Sprint("127.0.0.1:", ports["s3"])
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(s3KeyID, s3Secret, ""), MaxRetries: 1})
	must(t, err)
	testenv.Eventually(t, "S3 to make a bucket", func() bool { return client.MakeBucket(t.Context(), s3Bucket, minio.MakeBucketOptions{}) == nil })
	testenv.Eventually(t, "S3 to store an object", func() bool {
		_, err := client.PutObject(t.Context(), s3Bucket, "gale/prod/somebody else's", strings.NewReader("x"), 1, minio.PutObjectOptions{})
		return err == nil
	})
	return address
}

func TestStateInS3OutlivesEveryDisk(t *testing.T) {
	c := newCluster(t)
	keys := filepath.Join(t.TempDir(), "keys")
	writeKeys := func(secret string) {
		writeFile(t, keys, fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n", s3KeyID, secret))
	}
	conf := config.Config{
		config.StateURL.Name: "s3://" + s3Bucket + "/gale/prod", config.StateS3Endpoint.Name: "http://" + startS3(t),
		config.StateS3Credentials.Name: keys,
	}

	t.Log("a wrong key stops Keep, and a new one needs no restart")
	writeKeys("mistyped")
	n := c.startHosts(1, conf)[0]
	k := c.newState("first")
	worker := k.workerOn(n)
	k.write(worker, "file", 10)
	_, err := worker.Keep(t.Context(), "file")
	expectError(t, err, config.StateURL.Get(conf))
	writeKeys(s3Secret)
	f, err := worker.Keep(t.Context(), "file")
	must(t, err)
	k.edit((*zkstate.StateRecord).Drop)
	testenv.Eventually(t, "the file to be swept", func() bool {
		holdings, err := k.reader(nil).States(t.Context())
		return err == nil && len(holdings) == 0
	})
	expectError(t, worker.Fetch(t.Context(), f), "does not have the file")
	n.stop(syscall.SIGTERM)

	testSharedStore(t, c, conf)
}
