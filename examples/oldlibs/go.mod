module github.com/grantwire/grantwire/examples/oldlibs

go 1.26.0

require (
	github.com/BurntSushi/toml v0.3.1
	github.com/gin-gonic/gin v1.9.0
	github.com/go-chi/chi v1.5.0
	github.com/go-sql-driver/mysql v1.7.1
	github.com/grantwire/grantwire v0.0.0
	github.com/lib/pq v1.9.0
	github.com/magiconair/properties v1.8.1
	github.com/pelletier/go-toml v1.2.0
	github.com/sirupsen/logrus v1.0.0
	github.com/valyala/fasthttp v1.16.0
	golang.org/x/net v0.63.0
	pgregory.net/rapid v1.3.0
)

require (
	github.com/andybalholm/brotli v1.0.0 // indirect
	github.com/gin-contrib/sse v0.1.0 // indirect
	github.com/go-playground/locales v0.14.1 // indirect
	github.com/go-playground/universal-translator v0.18.1 // indirect
	github.com/go-playground/validator/v10 v10.11.2 // indirect
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/klauspost/compress v1.10.7 // indirect
	github.com/leodido/go-urn v1.2.1 // indirect
	github.com/mattn/go-isatty v0.0.17 // indirect
	github.com/pelletier/go-toml/v2 v2.0.6 // indirect
	github.com/valyala/bytebufferpool v1.0.0 // indirect
	golang.org/x/crypto v0.60.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	google.golang.org/protobuf v1.28.1 // indirect
	gopkg.in/yaml.v3 v3.0.1 // indirect
)

replace github.com/grantwire/grantwire => ../..

replace golang.org/x/net => golang.org/x/net v0.7.0
