// Kule's default policy.
//
// `permit` passes, `forbid` denies, `forbid` with `@ask` asks, and no match asks.
// Deny beats ask, and ask beats pass. Names are case-folded, so write them in lower case.
// In a `like` pattern, `*` matches any run of characters, `/` included.

// ---- Files that pass ----

@id("source-files")
@reason("Source code runs only when you run it.")
permit (principal, action, resource is File)
when {
    [
        // Systems
        "c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "inc", "inl", "ipp", "cppm", "cu", "cuh",
        "m", "mm", "rs", "go", "zig", "d", "nim", "swift", "odin", "cr", "s", "asm", "ld", "lds",
        "f", "f90", "f95", "adb", "ads", "pas", "cob", "cbl", "v", "sv", "svh", "vhd", "vhdl",
        "dts", "dtsi", "ino", "y", "l", "wat",
        // Managed and functional
        "java", "kt", "kts", "scala", "groovy", "clj", "cljs", "cljc", "edn", "cs", "fs", "fsi",
        "fsx", "vb", "dart", "hs", "ml", "mli", "elm", "purs", "ex", "exs", "erl", "hrl", "gleam",
        "lisp", "el", "scm", "rkt", "lean", "sol",
        // Scripting
        "py", "pyi", "pyx", "pxd", "ipynb", "rb", "rbs", "php", "pl", "pm", "t", "lua", "luau", "r",
        "rmd", "qmd", "jl", "tcl", "gd", "vim", "awk", "sh", "bash", "zsh", "fish", "bats", "ps1",
        "psm1", "bat", "cmd",
        // Web and templates
        "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte", "astro", "html",
        "htm", "css", "scss", "sass", "less", "erb", "haml", "slim", "ejs", "hbs", "mustache", "pug",
        "j2", "jinja", "njk", "twig", "liquid", "tmpl", "tpl", "templ", "heex", "jsp", "cshtml",
        "razor", "xaml", "qml", "ui", "storyboard", "xib", "tscn", "tres",
        // Queries, interfaces and shaders
        "sql", "graphql", "gql", "proto", "thrift", "prisma", "feature", "glsl", "hlsl", "wgsl",
        "vert", "frag", "metal"
    ].contains(resource.extension)
};

@id("text-files")
@reason("Documents and data are only read.")
permit (principal, action, resource is File)
when {
    [
        "txt", "text", "md", "mdx", "markdown", "rst", "adoc", "org", "tex", "bib", "typ", "1", "5",
        "8", "log", "diff", "patch", "snap", "golden", "expected", "stderr", "stdout", "mmd", "dot",
        "puml", "json", "jsonc", "json5", "jsonl", "ndjson", "geojson", "yaml", "yml", "toml",
        "xml", "xsd", "xsl", "csv", "tsv", "ini", "cfg", "conf", "properties", "plist", "ron", "po",
        "pot", "ftl", "arb", "resx", "strings", "srt", "vtt", "webmanifest"
    ].contains(resource.extension) ||
    [
        "readme", "license", "licence", "unlicense", "license-mit", "license-apache", "copying",
        "copyright", "notice", "authors", "contributors", "credits", "maintainers", "contributing",
        "changelog", "changes", "history", "news", "notes", "todo", "install", "version",
        "kconfig", "py.typed"
    ].contains(resource.name)
};

@id("media-files")
@reason("Pictures, sound, video and fonts are only shown or played.")
permit (principal, action, resource is File)
when {
    [
        "png", "jpg", "jpeg", "gif", "webp", "avif", "heic", "bmp", "tif", "tiff", "ico", "icns",
        "svg", "pdf", "mp3", "wav", "ogg", "opus", "flac", "m4a", "aac", "mp4", "webm", "mov",
        "mkv", "ttf", "otf", "woff", "woff2", "gltf", "glb"
    ].contains(resource.extension)
};

@id("folders")
@reason("A folder does nothing by itself.")
permit (principal, action, resource is File)
when { resource.kind == "folder" };

// The CI files that no rule above passes. Without the flag, `ci-and-deployment` asks for them.
@id("allow-ci")
@reason("The task was started with --allow ci.")
permit (principal, action, resource is File)
when { context.allow_ci }
when {
    ["containerfile", "dockerfile", "jenkinsfile", "procfile"].contains(resource.name) ||
    ["bicep", "dockerfile", "dockerignore", "hcl", "tf", "tfvars"].contains(resource.extension) ||
    resource.name like "dockerfile.*"
};

// ---- Files that ask ----

@id("manifests")
@ask
@reason("It decides which packages are installed, and their install scripts run.")
forbid (principal, action, resource is File)
when {
    [
        "cargo.toml", "package.json", "package.yaml", "npm-shrinkwrap.json", "pnpm-workspace.yaml",
        "deno.json", "deno.jsonc", "bunfig.toml", "bower.json", "go.mod", "go.sum", "go.work",
        "pyproject.toml", "setup.py", "setup.cfg", "pipfile", "uv.toml", "pixi.toml", "pylock.toml",
        "constraints.txt", "environment.yml", "environment.yaml", "gemfile", "gems.rb", "podfile",
        "brewfile", "composer.json", "pom.xml", "gradle.properties", "gradle-wrapper.properties",
        "libs.versions.toml", "deps.edn", "project.clj", "package.swift", "package.resolved",
        "pubspec.yaml", "mix.exs", "gleam.toml", "rebar.config", "stack.yaml", "vcpkg.json",
        "conanfile.py", "conanfile.txt", "build.zig.zon", "nuget.config", "global.json",
        "packages.lock.json", "package-lock.json", "pnpm-lock.yaml", "project.toml", "manifest.toml",
        "pdm.toml", "poetry.toml", "hatch.toml", "conda-lock.yml", "bb.edn", "shadow-cljs.edn"
    ].contains(resource.name) ||
    [
        "lock", "lockb", "lockfile", "gemspec", "podspec", "cabal", "csproj", "fsproj", "vbproj"
    ].contains(resource.extension) ||
    resource.name like "package@swift-*.swift" ||
    (resource.extension == "txt" && resource.path like "*requirements*")
};

@id("run-unasked")
@ask
@reason("A build tool, test runner or shell runs it without being asked to.")
forbid (principal, action, resource is File)
when {
    [
        "build.rs", "build.zig", "rust-toolchain", "rust-toolchain.toml", "conftest.py",
        "sitecustomize.py", "usercustomize.py", "noxfile.py", "hatch_build.py", "tox.ini",
        "pytest.ini", "pytest.toml", "mypy.ini", "makefile", "gnumakefile", "kbuild", "justfile",
        "rakefile", "extconf.rb", "magefile.go", "taskfile.yml", "taskfile.yaml", "cmakelists.txt",
        "cmakepresets.json", "meson.build", "xmake.lua", "configure", "configure.ac", "gradlew",
        "gradlew.bat", "mvnw", "mvnw.cmd", "gulpfile.js", "gulpfile.ts", "gruntfile.js",
        "turbo.json", "nx.json", "mise.toml", "devbox.json", ".envrc", "build.xml", "setup.hs",
        "premake5.lua", "pnpmfile.js", "pyvenv.cfg", "ansible.cfg", "bacon.toml", "trunk.toml",
        "treefmt.toml", "dprint.json"
    ].contains(resource.name) ||
    [
        "mk", "cmake", "gradle", "sbt", "bazel", "bzl", "gyp", "nix", "pth", "props", "targets"
    ].contains(resource.extension) ||
    resource.name like "makefile.*" ||
    resource.name like "mise.*.toml" ||
    resource.name like "*.gradle.kts" ||
    resource.path like "*mise/config*.toml" ||
    resource.path like "*renv/activate.r" ||
    resource.folders.containsAny(["buildsrc", "node_modules", "site-packages"]) ||
    (
        ["js", "cjs", "mjs", "ts", "cts", "mts"].contains(resource.extension) &&
        (resource.name like "*.config.*" || resource.name like "*.conf.*")
    )
}
unless { resource.kind == "folder" };

@id("agent-and-editor-settings")
@ask
@reason("Agents and editors obey it when they next open the folder, outside the sandbox.")
forbid (principal, action, resource is File)
when {
    resource.folders.containsAny([
        ".kule", ".agent", ".agents", ".claude", ".codex", ".cursor", ".gemini", ".kiro", ".qwen",
        ".devcontainer", ".idea", ".vscode", ".zed"
    ]) ||
    [
        "agent.md", "agents.md", "agents.override.md", "claude.md", "claude.local.md", "gemini.md",
        "qwen.md", "warp.md", "copilot-instructions.md", "opencode.json", "opencode.jsonc",
        "crush.json", "mcp.json", ".mcp.json", ".cursorrules", "rust-analyzer.toml",
        "pyrightconfig.json"
    ].contains(resource.name) ||
    ["code-workspace", "sublime-project"].contains(resource.extension)
};

@id("ci-and-deployment")
@ask
@reason("It runs on your servers, with their credentials.")
forbid (principal, action, resource is File)
when {
    resource.path like ".github/workflows/*" ||
    resource.path like ".github/actions/*" ||
    resource.folders.containsAny([".buildkite", ".circleci", ".woodpecker"]) ||
    [
        ".gitlab-ci.yml", ".travis.yml", ".drone.yml", ".dockerignore", "action.yml", "action.yaml",
        "appveyor.yml", "azure-pipelines.yml", "bitbucket-pipelines.yml", "buildspec.yml",
        "cloudbuild.yaml", "jenkinsfile", "containerfile", "dockerfile", "compose.yml",
        "compose.yaml", "procfile", "app.yaml", "cdk.json", "firebase.json", "fly.toml",
        "netlify.toml", "render.yaml", "serverless.yml", "vercel.json", "wrangler.toml",
        "wrangler.json", "wrangler.jsonc", "chart.yaml", "kustomization.yaml", "skaffold.yaml",
        "pulumi.yaml", "amplify.yml", "azure-pipelines.yaml", "bitrise.yml", "buildspec.yaml",
        "cloudbuild.yml", "codemagic.yaml", "heroku.yml", "railway.json", "railway.toml",
        "serverless.yaml"
    ].contains(resource.name) ||
    ["bicep", "dockerfile", "hcl", "tf", "tfvars"].contains(resource.extension) ||
    resource.name like "dockerfile.*" ||
    resource.name like "*.tf.json" ||
    resource.name like "docker-compose*.y*ml" ||
    resource.name like "compose.*.y*ml" ||
    (
        ["yml", "yaml"].contains(resource.extension) &&
        resource.folders.containsAny(["ansible", "deploy", "helm", "k8s", "kubernetes"])
    )
}
unless { context.allow_ci };

@id("hook-scripts")
@ask
@reason("Git runs it on your next commit or push.")
forbid (principal, action, resource is File)
when {
    resource.folders.containsAny([".githooks", ".husky", "git-hooks", "githooks"]) ||
    [".pre-commit-config.yaml", "lefthook.toml", "prek.toml"].contains(resource.name) ||
    resource.name like "*lefthook*.y*ml"
};

@id("dot-paths")
@ask
@reason("Tools read their settings from names that start with a dot.")
forbid (principal, action, resource is File)
when { resource.hidden }
unless {
    context.allow_ci &&
    (
        [
            ".github", ".github/workflows", ".github/actions", ".buildkite", ".circleci",
            ".woodpecker", ".gitlab-ci.yml", ".travis.yml", ".drone.yml", ".dockerignore"
        ].contains(resource.path) ||
        (
            // A second dot name inside one of these is not part of CI.
            !(resource.path like "*/.*") &&
            (
                resource.path like ".github/workflows/*" ||
                resource.path like ".github/actions/*" ||
                resource.folders.containsAny([".buildkite", ".circleci", ".woodpecker"])
            )
        )
    )
};

@id("symlinks")
@ask
@reason("A link can point outside the folder.")
forbid (principal, action, resource is File)
when { resource.kind == "symlink" };

@id("new-executable")
@ask
@reason("The file becomes a program.")
forbid (principal, action, resource is File)
when { resource.gains_exec && resource.kind == "file" };

@id("mass-deletion")
@ask
@reason("The task deletes over 200 files, or over 20 in a folder without git.")
forbid (principal, action == Action::"delete", resource is File)
when { context.deleted_files > (if context.has_git then 200 else 20) };

// ---- Files that never go in ----

@id("setuid")
@reason("A setuid or setgid file runs with its owner's rights.")
forbid (principal, action, resource is File)
when { resource.setid };

@id("special-files")
@reason("Devices, FIFOs and sockets are not content.")
forbid (principal, action, resource is File)
when { resource.kind == "special" };

// ---- Git ----

@id("git-hooks")
@reason("Git would run it outside the sandbox, and no diff would show it.")
forbid (principal, action, resource)
when {
    (resource is Git && resource.part == "hook") ||
    (
        resource is File &&
        resource.folders.contains(".git") &&
        resource.kind != "folder" &&
        resource.extension != "sample" &&
        (resource.name == "hooks" || resource.path like "*.git*/hooks/*")
    )
};

@id("git-redirects")
@reason("It points git at another repository's objects, settings or hooks.")
forbid (principal, action, resource)
when {
    (resource is Git && resource.part == "redirect") ||
    (
        resource is File &&
        resource.folders.contains(".git") &&
        ["alternates", "http-alternates", "commondir"].contains(resource.name)
    )
};

@id("git-config")
@ask
@reason("Git's settings can name programs for it to run.")
forbid (principal, action, resource is Git)
when { resource.part == "config" };

@id("git-refs")
@ask
@reason("It changes a branch, a tag or what is checked out.")
forbid (principal, action, resource is Git)
when { ["branch", "head", "tag", "ref"].contains(resource.part) }
unless {
    context.allow_git &&
    ["branch", "head"].contains(resource.part) &&
    resource.forward &&
    resource.contents_pass
};

@id("allow-git")
@reason("The task was started with --allow git, and its commits hold only what passes.")
permit (principal, action, resource is Git)
when {
    context.allow_git &&
    ["branch", "head"].contains(resource.part) &&
    resource.forward &&
    resource.contents_pass
};

@id("git-staged")
@ask
@reason("What is staged is not a file that passes.")
forbid (principal, action, resource is Git)
when { resource.part == "staged" && !resource.contents_pass };

@id("staged-passing-files")
@reason("What is staged equals a file that passes.")
permit (principal, action, resource is Git)
when { resource.part == "staged" && resource.contents_pass };
