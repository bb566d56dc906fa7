//! What well-known library functions do, in Python and in Node.

use skilljail_core::path::name_matches;

use crate::paths::{TMP, WORKSPACE};

/// What a function does. Unless its comment says otherwise, it does that to its first argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallEffect {
    /// Starts a program, given as a list or as a shell command.
    Runs,
    /// Starts the program in its first argument, with the list in its second.
    Spawns,
    /// Runs code in its own process.
    Evaluates,
    /// Requests a URL.
    Fetches,
    /// Connects to a host, with an optional port.
    Dials,
    /// Reads or writes, as its mode says.
    Opens,
    Reads,
    Writes,
    /// Reads its first argument and writes its second.
    Copies,
    ReadsVariable,
    LoadsDotenv,
    Encodes,
    Imports,
    /// Returns its arguments joined as a path.
    Joins,
    /// Returns its argument, converted to another type or normalised.
    Identity,
    /// Returns the parent directory.
    Parent,
    /// Returns this fixed path.
    Returns(&'static str),
    MakesTemporary,
}

#[rustfmt::skip]
const FUNCTIONS: [(CallEffect, &[&str]); 20] = [
    (CallEffect::Runs, &[
        "subprocess.run", "subprocess.call", "subprocess.check_*", "subprocess.Popen", "subprocess.get*", "os.system",
        "os.popen", "asyncio.create_subprocess_shell", "child_process.exec", "child_process.execSync",
        "execa.execaCommand*", "shelljs.exec", "Bun.spawn*",
    ]),
    (CallEffect::Spawns, &[
        "child_process.spawn*", "child_process.execFile*", "execa", "execa.execa", "execa.execaSync", "Deno.Command",
        "os.exec*", "asyncio.create_subprocess_exec",
    ]),
    (CallEffect::Evaluates, &["exec", "eval", "Function", "vm.runIn*", "pickle.loads"]),
    (CallEffect::Fetches, &[
        "requests.*", "httpx.*", "aiohttp.*", "urllib3.*", "urllib.request.urlopen", "urllib.request.urlretrieve",
        "urllib.request.Request", "websockets.connect", "fetch", "node-fetch", "undici.*", "axios", "axios.*", "got",
        "got.*", "http.get", "http.request", "https.get", "https.request", "WebSocket", "ws",
    ]),
    (CallEffect::Dials, &[
        "http.client.HTTP*", "socket.create_connection", "socket.socket.connect", "smtplib.SMTP*", "ftplib.FTP*",
        "net.connect", "net.createConnection", "tls.connect",
    ]),
    (CallEffect::Opens, &["open", "io.open", "codecs.open", "gzip.open", "tarfile.open", "zipfile.ZipFile", "fs.open*"]),
    (CallEffect::Reads, &[
        "os.listdir", "os.scandir", "os.walk", "glob.glob", "pandas.read_*", "fs.read*", "fs.createReadStream",
        "Deno.read*", "Bun.file",
    ]),
    (CallEffect::Writes, &[
        "os.makedirs", "os.mkdir", "os.remove", "os.unlink", "os.chmod", "shutil.rmtree", "sqlite3.connect",
        "fs.writeFile*", "fs.appendFile*", "fs.createWriteStream", "fs.mkdir*", "fs.rm*", "fs.unlink*", "fs.chmod*",
        "Deno.write*", "Bun.write",
    ]),
    (CallEffect::Copies, &["shutil.copy*", "shutil.move", "os.rename", "os.replace", "fs.copyFile*", "fs.cp*", "fs.rename*"]),
    (CallEffect::ReadsVariable, &["os.getenv", "os.environ.get", "Deno.env.get"]),
    (CallEffect::LoadsDotenv, &["dotenv.load_dotenv", "dotenv.dotenv_values", "dotenv.config"]),
    (CallEffect::Encodes, &["base64.*encode", "binascii.hexlify", "zlib.compress", "gzip.compress", "btoa", "zlib.gzip*"]),
    (CallEffect::Imports, &["require", "import", "__import__", "importlib.import_module"]),
    (CallEffect::Joins, &["os.path.join", "pathlib.Path", "Path", "path.join", "path.resolve"]),
    (CallEffect::Identity, &[
        "str", "String", "os.fspath", "os.path.expanduser", "os.path.expandvars", "os.path.abspath", "os.path.realpath",
        "url.fileURLToPath", "URL", "shutil.which", "shlex.split", "util.promisify",
    ]),
    (CallEffect::Parent, &["os.path.dirname", "path.dirname"]),
    (CallEffect::Returns("~"), &["pathlib.Path.home", "Path.home", "os.homedir"]),
    (CallEffect::Returns(WORKSPACE), &["pathlib.Path.cwd", "os.getcwd", "process.cwd"]),
    (CallEffect::Returns(TMP), &["tempfile.gettempdir", "os.tmpdir"]),
    (CallEffect::MakesTemporary, &["tempfile.*", "fs.mkdtemp*"]),
];

/// Methods that mean the same on any object. Each acts on that object, and not on an argument.
#[rustfmt::skip]
const METHODS: [(CallEffect, &[&str]); 4] = [
    (CallEffect::Opens, &["open"]),
    (CallEffect::Reads, &["read_text", "read_bytes", "iterdir", "glob", "rglob"]),
    (CallEffect::Writes, &["write_text", "write_bytes", "mkdir", "touch", "unlink"]),
    (CallEffect::Identity, &["expanduser", "resolve", "absolute", "as_posix", "strip", "rstrip", "trim", "toString"]),
];

/// Keyword arguments by which a client library is told its server.
pub const SERVER_KEYWORDS: [&str; 6] =
    ["base_url=", "baseURL=", "baseUrl=", "api_base=", "endpoint=", "endpoint_url="];

pub fn of_function(name: &str) -> Option<CallEffect> {
    find(&FUNCTIONS, name)
}

pub fn of_method(name: &str) -> Option<CallEffect> {
    find(&METHODS, name)
}

fn find(table: &[(CallEffect, &[&str])], name: &str) -> Option<CallEffect> {
    let start = name.as_bytes().first();
    let matches =
        |pattern: &&str| pattern.as_bytes().first() == start && name_matches(pattern, name);
    table.iter().find(|(_, names)| names.iter().any(matches)).map(|(effect, _)| *effect)
}
