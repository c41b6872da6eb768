import com.sun.net.httpserver.*;
import java.io.*;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.net.*;
import java.security.KeyStore;
import java.util.*;
import java.util.concurrent.*;
import javax.net.ssl.*;
import org.apache.nifi.flowfile.FlowFile;
import org.apache.nifi.groups.ProcessGroup;
import org.apache.nifi.processor.*;
import org.apache.nifi.processor.io.InputStreamCallback;
import org.apache.nifi.provenance.ProvenanceReporter;
import org.apache.nifi.remote.*;
import org.apache.nifi.remote.client.SiteToSiteClient;
import org.apache.nifi.remote.cluster.*;
import org.apache.nifi.remote.io.http.*;
import org.apache.nifi.remote.io.socket.SocketCommunicationsSession;
import org.apache.nifi.remote.protocol.*;
import org.apache.nifi.remote.protocol.http.StandardHttpFlowFileServerProtocol;
import org.apache.nifi.util.NiFiProperties;

/** NiFi's site-to-site client and server protocols, driven by one command a line. An item is named by its size. */
public class Nifi {
    static final String PORT_ID = "11111111-2222-3333-4444-555555555555";
    static final NiFiProperties PROPERTIES = NiFiProperties.createBasicNiFiProperties(null, Map.of());
    static final Map<String, Site> SITES = new HashMap<>();

    public static void main(String[] arguments) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                System.out.println(answer(line.split(" ")));
            } catch (Throwable error) {
                error.printStackTrace();
                System.out.println(error.toString().replace('\n', ' '));
            }
        }
        System.exit(0);
    }

    static Object answer(String[] words) throws Exception {
        Site site = SITES.get(words[1]);
        switch (words[0]) {
            case "send" -> send(client(words[1], "input", words[2], words[3], words[4]), words[5]);
            case "receive" -> { return receive(client(words[1], "out", words[2], words[3], words[4]), words[5]); }
            case "site" -> SITES.put(words[1], new Site(Integer.parseInt(words[1]), Integer.parseInt(words[2]), tls(words[3])));
            case "peers" -> site.advertise(words[2], words[3]);
            case "offer" -> Arrays.stream(words[2].split(",")).forEach(size -> site.offered.add(Item.of(size)));
            case "fill" -> site.isFull = true;
            case "offered" -> { return site.offered.size(); }
            case "batches" -> { return site.batches; }
            case "taken" -> { return String.join(",", site.taken); }
            default -> throw new IllegalArgumentException(words[0]);
        }
        return "ok";
    }

    static SiteToSiteClient.Builder client(String url, String port, String transport, String compress, String keys) throws Exception {
        var builder = new SiteToSiteClient.Builder().url(url).portName(port).sslContext(tls(keys));
        return builder.useCompression(Boolean.parseBoolean(compress)).transportProtocol(SiteToSiteTransportProtocol.valueOf(transport));
    }

    /** Takes transactions of at most `count` items until one is empty. */
    static String receive(SiteToSiteClient.Builder builder, String count) throws IOException {
        var batches = new StringJoiner(";");
        try (var client = builder.requestBatchCount(Integer.parseInt(count)).build()) {
            while (true) {
                var sizes = new StringJoiner(",");
                Transaction transaction = client.createTransaction(TransferDirection.RECEIVE);
                for (DataPacket packet; (packet = transaction.receive()) != null; ) {
                    Item item = new Item();
                    item.attributes.putAll(packet.getAttributes());
                    item.content = packet.getData().readAllBytes();
                    sizes.add(item.verdict());
                }
                transaction.confirm();
                transaction.complete();
                if (sizes.length() == 0) return batches.toString();
                batches.add(sizes.toString());
            }
        }
    }

    static void send(SiteToSiteClient.Builder builder, String sizes) throws IOException {
        try (var client = builder.build()) {
            for (String batch : sizes.split(";")) {
                Transaction transaction = client.createTransaction(TransferDirection.SEND);
                for (String size : batch.split(",")) {
                    Item item = Item.of(size);
                    transaction.send(item.content, item.attributes);
                }
                transaction.confirm();
                transaction.complete();
            }
        }
    }

    static SSLContext tls(String file) throws Exception {
        if (file.equals("-")) return null;
        char[] password = "secret".toCharArray();
        KeyStore store = KeyStore.getInstance(new File(file), password);
        var keys = KeyManagerFactory.getInstance("PKIX");
        keys.init(store, password);
        var trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        var context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        return context;
    }

    static <T> T stub(Class<T> type, InvocationHandler handler) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    }

    interface Work { void run() throws Exception; }

    static void spawn(Work work) {
        new Thread(new FutureTask<>(() -> {
            try { work.run(); } catch (Throwable error) { error.printStackTrace(); }
        }, null)).start();
    }

    static class Item {
        final Map<String, String> attributes = new HashMap<>(Map.of("uuid", UUID.randomUUID().toString()));
        byte[] content = {};
        final FlowFile file = stub(FlowFile.class, (self, method, with) -> switch (method.getName()) {
            case "getAttributes" -> attributes;
            case "getAttribute" -> attributes.get(with[0]);
            case "getSize" -> (long) content.length;
            case "hashCode" -> hashCode();
            case "equals" -> self == with[0];
            default -> "item";
        });

        static Item of(String size) {
            Item item = new Item();
            item.attributes.put("größe😀", size);
            item.content = new byte[Integer.parseInt(size)];
            for (int at = 0; at < item.content.length; at++) item.content[at] = (byte) ('a' + at % 23);
            return item;
        }

        String verdict() {
            String size = attributes.get("größe😀");
            return size != null && Arrays.equals(content, of(size).content) ? size : "damaged";
        }
    }

    /** A node with one input and one output port. NiFi's web layer, which is no library, is written here. */
    static class Site {
        final List<Item> offered = new CopyOnWriteArrayList<>();
        final List<String> taken = new CopyOnWriteArrayList<>();
        final List<Integer> batches = new CopyOnWriteArrayList<>();
        final boolean isSecure;
        volatile boolean isFull;
        volatile List<Integer> httpPeers, rawPeers;
        final ProcessContext context =
            stub(ProcessContext.class, (self, method, with) -> isFull ? Set.of() : Set.of(Relationship.ANONYMOUS));
        final PublicPort port = stub(PublicPort.class, (self, method, with) -> switch (method.getName()) {
            case "checkUserAuthorization" -> stub(PortAuthorizationResult.class, (result, question, none) -> true);
            case "isValid", "isRunning" -> true;
            case "getConnections" -> Set.of();
            default -> PORT_ID;
        });
        final ProcessGroup root = stub(ProcessGroup.class, (self, method, with) ->
            method.getName().equals("isRootGroup") ? (Object) true : PORT_ID.equals(with[0]) ? port : null);

        Site(int httpPort, int rawPort, SSLContext tls) throws IOException {
            isSecure = tls != null;
            advertise("" + httpPort, "" + rawPort);
            var loopback = InetAddress.getLoopbackAddress();
            var address = new InetSocketAddress(loopback, httpPort);
            HttpServer http = isSecure ? HttpsServer.create(address, 0) : HttpServer.create(address, 0);
            if (http instanceof HttpsServer https) https.setHttpsConfigurator(new HttpsConfigurator(tls) {
                @Override public void configure(HttpsParameters parameters) {
                    var settings = tls.getDefaultSSLParameters();
                    settings.setNeedClientAuth(true);
                    parameters.setSSLParameters(settings);
                }
            });
            http.setExecutor(Executors.newCachedThreadPool());
            http.createContext("/nifi-api/", this::serveHttp);
            http.start();
            var raw = isSecure
                ? tls.getServerSocketFactory().createServerSocket(rawPort, 0, loopback)
                : new ServerSocket(rawPort, 0, loopback);
            if (raw instanceof SSLServerSocket secured) secured.setNeedClientAuth(true);
            spawn(() -> {
                while (true) {
                    Socket socket = raw.accept();
                    spawn(() -> { try (socket) { serveRaw(socket); } });
                }
            });
        }

        void advertise(String http, String raw) {
            httpPeers = Arrays.stream(http.split(",")).map(Integer::valueOf).toList();
            rawPeers = Arrays.stream(raw.split(",")).map(Integer::valueOf).toList();
        }

        Peer peer(CommunicationsSession session) {
            return new Peer(new PeerDescription("localhost", 1, isSecure), session, "nifi://localhost:1", "nifi://localhost:1");
        }

        void serveRaw(Socket socket) throws Exception {
            socket.setTcpNoDelay(true);
            var link = new SocketCommunicationsSession(socket);
            var input = new DataInputStream(link.getInput().getInputStream());
            if (!Arrays.equals(input.readNBytes(4), CommunicationsSession.MAGIC_BYTES)) return;
            var output = new DataOutputStream(link.getOutput().getOutputStream());
            ServerProtocol protocol = RemoteResourceFactory.receiveServerProtocolNegotiation(input, output);
            protocol.setRootProcessGroup(root);
            Peer peer = peer(link);
            protocol.handshake(peer);
            while (protocol.isHandshakeSuccessful() && !protocol.isShutdown()) {
                switch (protocol.getRequestType(peer)) {
                    case NEGOTIATE_FLOWFILE_CODEC -> protocol.negotiateCodec(peer);
                    case SEND_FLOWFILES -> protocol.receiveFlowFiles(peer, context, session(), protocol.getPreNegotiatedCodec());
                    case RECEIVE_FLOWFILES -> protocol.transferFlowFiles(peer, context, session(), protocol.getPreNegotiatedCodec());
                    case SHUTDOWN -> protocol.shutdown(peer);
                    case REQUEST_PEER_LIST -> {
                        var cluster = new ClusterNodeInformation();
                        cluster.setNodeInformation(
                            rawPeers.stream().map(raw -> new NodeInformation("127.0.0.1", raw, null, raw, isSecure, 0)).toList());
                        protocol.sendPeerList(peer, Optional.of(cluster), null);
                    }
                }
            }
        }

        void serveHttp(HttpExchange exchange) throws IOException {
            String[] path = exchange.getRequestURI().getPath().split("/");
            var transactions = HttpRemoteSiteListener.getInstance(PROPERTIES);
            if (path.length == 3) {
                String ports = "[{'id':'%s','name':'port'}]".formatted(PORT_ID);
                reply(exchange, 200, ("{'controller':{'siteToSiteSecure':%s,'remoteSiteHttpListeningPort':%d,"
                    + "'remoteSiteListeningPort':%d,'inputPorts':%s,'outputPorts':%s}}")
                    .formatted(isSecure, httpPeers.get(0), rawPeers.get(0), ports, ports));
            } else if (path.length == 4) {
                String peer = "{'hostname':'127.0.0.1','port':%d,'secure':%s,'flowFileCount':0}";
                reply(exchange, 200, "{'peers':" + httpPeers.stream().map(it -> peer.formatted(it, isSecure)).toList() + "}");
            } else if (path.length == 6) {
                exchange.getResponseHeaders().add("Location", exchange.getRequestURI() + "/" + transactions.createTransaction());
                reply(exchange, 201, "{'responseCode':1}");
            } else if (exchange.getRequestMethod().equals("PUT")) {
                transactions.extendTransaction(path[6]);
                reply(exchange, 200, "{'responseCode':10}");
            } else {
                transfer(exchange, path[3].equals("input-ports"), path[4], path[6]);
            }
        }

        void transfer(HttpExchange exchange, boolean isInput, String portId, String id) throws IOException {
            var output = new ByteArrayOutputStream();
            var link = new HttpServerCommunicationsSession(exchange.getRequestBody(), output, id, null);
            link.putHandshakeParam(HandshakeProperty.PORT_IDENTIFIER, portId);
            Map.of(HandshakeProperty.GZIP, "use-compression", HandshakeProperty.BATCH_COUNT, "batch-count",
                HandshakeProperty.BATCH_SIZE, "batch-size").forEach(
                (name, header) -> exchange.getRequestHeaders().getOrDefault("x-nifi-site-to-site-" + header, List.of())
                    .forEach(value -> link.putHandshakeParam(name, value)));
            var protocol = new StandardHttpFlowFileServerProtocol(new StandardVersionNegotiator(5), PROPERTIES);
            protocol.setRootProcessGroup(root);
            Peer peer = peer(link);
            protocol.handshake(peer);
            String query = exchange.getRequestURI().getQuery();
            if (query == null && isInput) {
                protocol.receiveFlowFiles(peer, context, session(), protocol.getPreNegotiatedCodec());
                reply(exchange, 202, link.getChecksum());
            } else if (query == null) {
                int count = protocol.transferFlowFiles(peer, context, session(), protocol.getPreNegotiatedCodec());
                exchange.sendResponseHeaders(count > 0 ? 202 : 200, 0);
                output.writeTo(exchange.getResponseBody());
                exchange.close();
            } else {
                try {
                    link.setResponseCode(ResponseCode.fromCode(Integer.parseInt(query.split("[=&]")[1])));
                    if (isInput) protocol.commitReceiveTransaction(peer);
                    else protocol.commitTransferTransaction(peer, query.split("checksum=")[1]);
                    reply(exchange, 200, "{'responseCode':" + link.getResponseCode().getCode() + "}");
                } catch (IOException mismatch) {
                    reply(exchange, isInput ? 200 : 400, isInput ? "{'responseCode':15}" : "{'responseCode':19}");
                }
            }
        }

        static void reply(HttpExchange exchange, int status, String text) throws IOException {
            exchange.sendResponseHeaders(status, text.length());
            exchange.getResponseBody().write(text.replace('\'', '"').getBytes());
            exchange.close();
        }

        /** Nothing changes before its commit. */
        @SuppressWarnings("unchecked")
        ProcessSession session() {
            var waiting = offered.iterator();
            var items = new LinkedHashMap<Object, Item>();
            var created = new ArrayList<Item>();
            return stub(ProcessSession.class, (self, method, with) -> {
                Item item = with == null ? null : items.get(with[method.getName().equals("importFrom") ? 1 : 0]);
                switch (method.getName()) {
                    case "get" -> item = waiting.hasNext() ? waiting.next() : null;
                    case "create" -> created.add(item = new Item());
                    case "importFrom" -> item.content = ((InputStream) with[0]).readAllBytes();
                    case "putAllAttributes" -> item.attributes.putAll((Map<String, String>) with[1]);
                    case "read" -> ((InputStreamCallback) with[1]).process(new ByteArrayInputStream(item.content));
                    case "getProvenanceReporter" -> { return stub(ProvenanceReporter.class, (reporter, event, facts) -> null); }
                    case "commit", "commitAsync" -> {
                        taken.addAll(created.stream().map(Item::verdict).toList());
                        batches.add(items.size());
                        offered.removeAll(items.values());
                        if (with != null) ((Runnable) with[0]).run();
                    }
                    default -> { }
                }
                if (item == null) return null;
                items.put(item.file, item);
                return item.file;
            });
        }
    }
}
