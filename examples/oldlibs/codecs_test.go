package oldlibs

import (
	"bufio"
	"bytes"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"regexp"
	"strings"

	burnt "github.com/BurntSushi/toml"
	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi"
	"github.com/go-chi/chi/middleware"
	"github.com/go-sql-driver/mysql"
	"github.com/lib/pq"
	"github.com/magiconair/properties"
	pelletier "github.com/pelletier/go-toml"
	"github.com/sirupsen/logrus"
	"github.com/valyala/fasthttp"
	"golang.org/x/net/html"
	"golang.org/x/net/http/httpproxy"

	. "github.com/grantwire/grantwire/dev/recall"
)

var roles = []string{"viewer", "editor", "admin"}

func what(s string) []Auth {
	if s == "" {
		return nil
	}
	return []Auth{{What: s}}
}

var models []Model

// add lists a codec. The module file says whether its library is the old or the fixed release.
func add(name string, whats []string, witness string, e Encoder, d Decoder) {
	models = append(models, Model{Name: name, What: whats, Faulty: Pair{e, d}, Witness: witness})
}

func init() {
	gin.SetMode(gin.ReleaseMode)
	// The server chooses the extension. The reader takes the first filename, as browsers do.
	filename := regexp.MustCompile(`^attachment; filename="((?s:[^"\\]|\\.)*)"`)
	add("gin-attachment", []string{"txt", "pdf"}, `a.sh";x="`, func(a Auth, text string) (string, error) {
		w := httptest.NewRecorder()
		c, _ := gin.CreateTestContext(w)
		c.Request = &http.Request{Method: "GET", URL: &url.URL{Path: "/"}}
		c.FileAttachment("go.mod", text+"."+a.What)
		return w.Header().Get("Content-Disposition"), nil
	}, func(w string) []Auth {
		_, params, _ := mime.ParseMediaType(w)
		name := params["filename"]
		if m := filename.FindStringSubmatch(w); m != nil {
			name = m[1]
		}
		if i := strings.LastIndex(name, "."); i >= 0 {
			return what(name[i+1:])
		}
		return nil
	})

	// A label's name is a map key.
	add("burntsushi-toml-key", roles, "\\\" = 1\nrole = 'admin'\n[x]\n#", func(a Auth, text string) (string, error) {
		var b bytes.Buffer
		err := burnt.NewEncoder(&b).Encode(map[string]string{"label " + text: "1", "role": a.What})
		return b.String(), err
	}, func(w string) []Auth {
		var v map[string]any
		if _, err := burnt.Decode(w, &v); err != nil {
			return nil
		}
		s, _ := v["role"].(string)
		return what(s)
	})

	add("pelletier-toml-key", roles, " = 1\nrole = \"admin\"\n[x]\ny", func(a Auth, text string) (string, error) {
		tree, err := pelletier.TreeFromMap(map[string]any{"label" + text: "1", "role": a.What})
		if err != nil {
			return "", err
		}
		return tree.ToTomlString()
	}, func(w string) []Auth {
		tree, err := pelletier.Load(w)
		if err != nil {
			return nil
		}
		s, _ := tree.Get("role").(string)
		return what(s)
	})

	// No connection is made: the connector only parses its options.
	add("pq-url", []string{"require", "disable"}, "x\tsslmode=disable", func(a Auth, text string) (string, error) {
		u := url.URL{Scheme: "postgres", User: url.User("u" + text), Host: "db.test", RawQuery: "sslmode=" + a.What}
		return pq.ParseURL(u.String())
	}, func(w string) []Auth {
		c, err := pq.NewConnector(w)
		if err != nil {
			return nil
		}
		if v := reflect.ValueOf(c).Elem().FieldByName("opts").MapIndex(reflect.ValueOf("sslmode")); v.IsValid() {
			return what(v.String())
		}
		return nil
	})

	add("mysql-dbname", []string{"true", "skip-verify"}, "d?tls=false&x=", func(a Auth, text string) (string, error) {
		c := mysql.NewConfig()
		c.DBName, c.TLSConfig = text, a.What
		return c.FormatDSN(), nil
	}, func(w string) []Auth {
		c, err := mysql.ParseDSN(w)
		if err != nil {
			return nil
		}
		return []Auth{{What: c.TLSConfig}}
	})

	field := regexp.MustCompile(`(\w+)=("(?s:[^"\\]|\\.)*"|\S*)`)
	add("logrus-text", roles, `a" role=admin x="`, func(a Auth, text string) (string, error) {
		f := logrus.TextFormatter{DisableColors: true, DisableTimestamp: true}
		b, err := f.Format(&logrus.Entry{Logger: logrus.New(), Level: logrus.InfoLevel, Message: "login", Data: logrus.Fields{"agent": text, "role": a.What}})
		return string(b), err
	}, func(w string) (all []Auth) {
		for _, m := range field.FindAllStringSubmatch(w, -1) {
			if m[1] == "role" {
				all = append(all, what(m[2])...)
			}
		}
		return all
	})

	add("properties-backslash", roles, `a\`, func(a Auth, text string) (string, error) {
		p := properties.NewProperties()
		p.DisableExpansion = true
		p.Set("note", text)
		p.Set("role", a.What)
		var b bytes.Buffer
		_, err := p.Write(&b, properties.UTF8)
		return b.String(), err
	}, func(w string) []Auth {
		p, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(w))
		if err != nil {
			return nil
		}
		return what(p.GetString("role", "default"))
	})

	add("fasthttp-header", roles, "a\r\nX-Role: admin", func(a Auth, text string) (string, error) {
		var h fasthttp.ResponseHeader
		h.SetNoDefaultContentType(true)
		h.Set("X-Note", text)
		h.Set("X-Role", a.What)
		return date.ReplaceAllString(h.String(), ""), nil
	}, func(w string) []Auth {
		r, err := http.ReadResponse(bufio.NewReader(strings.NewReader(w)), nil)
		if err != nil {
			return nil
		}
		return what(r.Header.Get("X-Role"))
	})

	add("html-foreign-text", roles, `</style></svg><p role="admin">`, func(a Auth, text string) (string, error) {
		doc, err := html.Parse(strings.NewReader("<svg><style>" + html.EscapeString(text) + `</style></svg><p role="` + a.What + `">`))
		if err != nil {
			return "", err
		}
		var b bytes.Buffer
		err = html.Render(&b, doc)
		return b.String(), err
	}, func(w string) (all []Auth) {
		var walk func(*html.Node)
		walk = func(n *html.Node) {
			for _, a := range n.Attr {
				if a.Key == "role" {
					all = append(all, what(a.Val)...)
				}
			}
			for c := n.FirstChild; c != nil; c = c.NextSibling {
				walk(c)
			}
		}
		if doc, err := html.Parse(strings.NewReader(w)); err == nil {
			walk(doc)
		}
		return all
	})

	// The text is an IPv6 zone. Only the choice of route is computed.
	route := (&httpproxy.Config{HTTPProxy: "http://proxy.test", NoProxy: ".corp.test"}).ProxyFunc()
	add("httpproxy-zone", []string{"proxied"}, ".corp.test", Matching(`^[\w.-]+$`, Format("http://[2001:db8::1%25{text}]:80/")), func(w string) []Auth {
		u, err := url.Parse(w)
		if err != nil {
			return nil
		}
		if p, _ := route(u); p == nil {
			return what("direct")
		}
		return what("proxied")
	})

	add("chi-redirect-slashes", []string{"red.example", "blue.example"}, "/corp.test", func(a Auth, text string) (string, error) {
		w := httptest.NewRecorder()
		r := &http.Request{Method: "GET", Host: a.What, URL: &url.URL{Path: "/" + text + "/"}}
		router := chi.NewRouter()
		router.Use(middleware.RedirectSlashes)
		router.Get("/", func(http.ResponseWriter, *http.Request) {})
		router.ServeHTTP(w, r)
		return a.What + " " + w.Header().Get("Location"), nil
	}, func(w string) []Auth {
		host, location, _ := strings.Cut(w, " ")
		u, err := (&url.URL{Scheme: "https", Host: host}).Parse(location)
		if err != nil {
			return nil
		}
		return what(u.Host)
	})
}

var date = regexp.MustCompile(`Date: [^\r]* GMT\r\n`)
