package oldlibs

import (
	"mime"
	"net/http/httptest"
	"path"
	"testing"

	"github.com/gin-gonic/gin"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/recall"
	"github.com/grantwire/grantwire/fuzz/freetext"
)

// The server chooses a download's extension, and a user names the file.
func checkAttachment(t testing.TB) {
	freetext.Check(t, freetext.Codec[string]{
		Authority: rapid.SampledFrom([]string{".txt", ".exe"}),
		Widens:    func(_, got string) bool { return got == ".exe" },
		Encode: func(ext, name string) ([]byte, error) {
			c, _ := gin.CreateTestContext(httptest.NewRecorder())
			c.Request = httptest.NewRequest("GET", "/", nil)
			c.FileAttachment("go.mod", name+ext)
			return []byte(c.Writer.Header().Get("Content-Disposition")), nil
		},
		Decode: func(header []byte) []string {
			if _, params, _ := mime.ParseMediaType(string(header)); params["filename"] != "" {
				return []string{path.Ext(params["filename"])}
			}
			return nil
		},
	})
}

func TestAttachment(t *testing.T) { expect(t, recall.Report(t, checkAttachment)) }
