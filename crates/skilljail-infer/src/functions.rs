//! What well-known library functions do, in Python and in Node.

use skilljail_core::path::name_matches;

use crate::places::{TMP, WORKSPACE};

/// Unless it says otherwise, an effect concerns the first argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Starts a program, given as a list or as a shell command.
    Runs,
    /// Starts the program in its first argument, with the list in its second.
    Spawns,
    /// Runs code in its own process.
    Evaluates,
    Fetches,
    /// Takes a host, and perhaps a port.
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
    /// Gives its arguments joined as a path.
    Joins,
    /// Gives its argument, in another type or spelling.
    Keeps,
    Parent,
    Gives(&'static str),
    MakesTemporary,
}

#[rustfmt::skip]
const FUNCTIONS: [(Effect, &[&str]); 20] = [
    (Effect::Runs, &[
        "subprocess.run", "subprocess.call", "subprocess.check_*", "subprocess.Popen", "subprocess.get*", "os.system",
        "os.popen", "asyncio.create_subprocess_shell", "child_process.exec", "child_process.execSync",
        "execa.execaCommand*", "shelljs.exec", "Bun.spawn*",
    ]),
    (Effect::Spawns, &[
        "child_process.spawn*", "child_process.execFile*", "execa", "execa.execa", "execa.execaSync", "Deno.Command",
        "os.exec*", "asyncio.create_subprocess_exec",
    ]),
    (Effect::Evaluates, &["exec", "eval", "Function", "vm.runIn*", "pickle.loads"]),
    (Effect::Fetches, &[
        "requests.*", "httpx.*", "aiohttp.*", "urllib3.*", "urllib.request.urlopen", "urllib.request.urlretrieve",
        "urllib.request.Request", "websockets.connect", "fetch", "node-fetch", "undici.*", "axios", "axios.*", "got",
        "got.*", "http.get", "http.request", "https.get", "https.request", "WebSocket", "ws",
    ]),
    (Effect::Dials, &[
        "http.client.HTTP*", "socket.create_connection", "socket.socket.connect", "smtplib.SMTP*", "ftplib.FTP*",
        "net.connect", "net.createConnection", "tls.connect",
    ]),
    (Effect::Opens, &["open", "io.open", "codecs.open", "gzip.open", "tarfile.open", "zipfile.ZipFile", "fs.open*"]),
    (Effect::Reads, &[
        "os.listdir", "os.scandir", "os.walk", "glob.glob", "pandas.read_*", "fs.read*", "fs.createReadStream",
        "Deno.read*", "Bun.file",
    ]),
    (Effect::Writes, &[
        "os.makedirs", "os.mkdir", "os.remove", "os.unlink", "os.chmod", "shutil.rmtree", "sqlite3.connect",
        "fs.writeFile*", "fs.appendFile*", "fs.createWriteStream", "fs.mkdir*", "fs.rm*", "fs.unlink*", "fs.chmod*",
        "Deno.write*", "Bun.write",
    ]),
    (Effect::Copies, &["shutil.copy*", "shutil.move", "os.rename", "os.replace", "fs.copyFile*", "fs.cp*", "fs.rename*"]),
    (Effect::ReadsVariable, &["os.getenv", "os.environ.get", "Deno.env.get"]),
    (Effect::LoadsDotenv, &["dotenv.load_dotenv", "dotenv.dotenv_values", "dotenv.config"]),
    (Effect::Encodes, &["base64.*encode", "binascii.hexlify", "zlib.compress", "gzip.compress", "btoa", "zlib.gzip*"]),
    (Effect::Imports, &["require", "import", "__import__", "importlib.import_module"]),
    (Effect::Joins, &["os.path.join", "pathlib.Path", "Path", "path.join", "path.resolve"]),
    (Effect::Keeps, &[
        "str", "String", "os.fspath", "os.path.expanduser", "os.path.expandvars", "os.path.abspath", "os.path.realpath",
        "url.fileURLToPath", "URL", "shutil.which", "shlex.split", "util.promisify",
    ]),
    (Effect::Parent, &["os.path.dirname", "path.dirname"]),
    (Effect::Gives("~"), &["pathlib.Path.home", "Path.home", "os.homedir"]),
    (Effect::Gives(WORKSPACE), &["pathlib.Path.cwd", "os.getcwd", "process.cwd"]),
    (Effect::Gives(TMP), &["tempfile.gettempdir", "os.tmpdir"]),
    (Effect::MakesTemporary, &["tempfile.*", "fs.mkdtemp*"]),
];

/// Methods that mean the same on any object. Each concerns that object, and not an argument.
#[rustfmt::skip]
const METHODS: [(Effect, &[&str]); 4] = [
    (Effect::Opens, &["open"]),
    (Effect::Reads, &["read_text", "read_bytes", "iterdir", "glob", "rglob"]),
    (Effect::Writes, &["write_text", "write_bytes", "mkdir", "touch", "unlink"]),
    (Effect::Keeps, &["expanduser", "resolve", "absolute", "as_posix", "strip", "rstrip", "trim", "toString"]),
];

/// Keyword arguments by which a client library is told its server.
pub const SERVER_KEYWORDS: [&str; 6] =
    ["base_url=", "baseURL=", "baseUrl=", "api_base=", "endpoint=", "endpoint_url="];

pub fn of_function(name: &str) -> Option<Effect> {
    find(&FUNCTIONS, name)
}

pub fn of_method(name: &str) -> Option<Effect> {
    find(&METHODS, name)
}

fn find(table: &[(Effect, &[&str])], name: &str) -> Option<Effect> {
    let start = name.as_bytes().first();
    let fits = |pattern: &&str| pattern.as_bytes().first() == start && name_matches(pattern, name);
    table.iter().find(|(_, names)| names.iter().any(fits)).map(|(effect, _)| *effect)
}
