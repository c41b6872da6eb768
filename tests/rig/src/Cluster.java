import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.regionserver.HRegionServer;
import org.apache.hadoop.hbase.security.visibility.Authorizations;
import org.apache.hadoop.hbase.security.visibility.VisibilityClient;
import org.apache.hadoop.hbase.security.visibility.VisibilityController;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.JVMClusterUtil.RegionServerThread;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.zookeeper.server.NIOServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/**
 * ZooKeeper, a master and two region servers on loopback, and HBase's own client to look at them.
 *
 * <p>Each line of input is a command, with tabs between its words, and gets one line in answer. At the end of the
 * input the program deletes its directory and ends. It uses only what HBase 1 and 2 have in common.
 */
@SuppressWarnings("deprecation")
public class Cluster {
    private static final String LOOPBACK = "127.0.0.1";
    /** The owner of the cluster sees every cell, so another user reads. */
    private static final String READER = "reader";
    private static final String[] LABELS = {"plant", "office", "secret"};

    private final Configuration conf = HBaseConfiguration.create();
    private LocalHBaseCluster servers;
    private Connection owner;
    private Connection reader;
    private Admin admin;
    private Result hidden;

    public static void main(String[] arguments) throws Exception {
        File directory = new File(arguments[0]);
        PrintStream answers = System.out;
        System.setOut(System.err);
        org.apache.log4j.BasicConfigurator.configure();
        org.apache.log4j.Logger.getRootLogger().setLevel(org.apache.log4j.Level.WARN);
        // Commands run beside the reading, so that one which hangs cannot keep the program alive.
        ExecutorService worker = Executors.newSingleThreadExecutor();
        Cluster cluster = new Cluster();
        try (BufferedReader input = new BufferedReader(new InputStreamReader(System.in))) {
            input.lines().forEach(line -> worker.execute(() -> {
                try {
                    answers.println("ok\t" + cluster.run(directory, line.split("\t", -1)));
                } catch (Throwable error) {
                    error.printStackTrace();
                    answers.println(error.toString().replace('\n', ' '));
                }
            }));
            Files.walk(directory.toPath()).sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }

    private String run(File directory, String[] words) throws Exception {
        String[] rest = Arrays.copyOfRange(words, Math.min(2, words.length), words.length);
        switch (words[0]) {
            case "start": return start(directory);
            case "scan": return scan(TableName.valueOf(words[1]), rest);
            case "create": create(TableName.valueOf(words[1]), rest); break;
            case "move": move(TableName.valueOf(words[1])); break;
            case "split": split(TableName.valueOf(words[1]), Bytes.toBytes(rest[0])); break;
            case "disable": admin.disableTable(TableName.valueOf(words[1])); break;
            case "enable": admin.enableTable(TableName.valueOf(words[1])); break;
            case "stop-servers": stopServers(); break;
            case "start-servers": startServers(); break;
            case "hide": hide(TableName.valueOf(words[1])); break;
            case "unhide": unhide(); break;
            default: throw new IllegalArgumentException(words[0]);
        }
        return "";
    }

    /** Answers with ZooKeeper's port. */
    private String start(File directory) throws Exception {
        File state = new File(directory, "zookeeper");
        state.mkdirs();
        NIOServerCnxnFactory zookeeper = new NIOServerCnxnFactory();
        zookeeper.configure(new InetSocketAddress(LOOPBACK, 0), 1000);
        zookeeper.startup(new ZooKeeperServer(state, state, 10_000));
        configure(directory, zookeeper.getLocalPort());
        // Lets several servers share the process.
        DefaultMetricsSystem.setMiniClusterMode(true);
        servers = new LocalHBaseCluster(conf, 1, 2);
        servers.startup();
        owner = ConnectionFactory.createConnection(conf);
        admin = owner.getAdmin();
        admin.createNamespace(NamespaceDescriptor.create("site").build());
        waitUntil(() -> admin.isTableAvailable(TableName.valueOf("hbase:labels")));
        waitUntil(() -> {
            try {
                VisibilityClient.addLabels(conf, LABELS);
                VisibilityClient.setAuths(conf, LABELS, READER);
                return VisibilityClient.getAuths(conf, READER).getAuthCount() == LABELS.length;
            } catch (Throwable notReady) {
                return false;
            }
        });
        UserGroupInformation user = UserGroupInformation.createUserForTesting(READER, new String[] {READER});
        reader = ConnectionFactory.createConnection(conf, org.apache.hadoop.hbase.security.User.create(user));
        return Integer.toString(zookeeper.getLocalPort());
    }

    private void configure(File directory, int zookeeperPort) {
        conf.set("hbase.tmp.dir", directory.getPath());
        conf.set("hadoop.tmp.dir", directory.getPath());
        conf.set("hbase.rootdir", new File(directory, "data").toURI().toString());
        conf.setBoolean("hbase.unsafe.stream.capability.enforce", false);
        conf.set("hbase.wal.provider", "filesystem");
        conf.set("hbase.zookeeper.quorum", LOOPBACK);
        conf.setInt("hbase.zookeeper.property.clientPort", zookeeperPort);
        conf.set("hbase.unsafe.regionserver.hostname", LOOPBACK);
        for (String role : new String[] {"master", "regionserver"}) {
            conf.set("hbase." + role + ".hostname", LOOPBACK);
            conf.set("hbase." + role + ".ipc.address", LOOPBACK);
            conf.setInt("hbase." + role + ".port", 0);
            conf.setInt("hbase." + role + ".info.port", -1);
        }
        conf.setBoolean("hbase.security.authorization", true);
        conf.set("hbase.coprocessor.master.classes", VisibilityController.class.getName());
        conf.set("hbase.coprocessor.region.classes", VisibilityController.class.getName());
        conf.setInt("hbase.server.keyvalue.maxsize", 1 << 20);
        conf.setInt("hbase.master.wait.on.regionservers.mintostart", 2);
        conf.setInt("hbase.regionserver.handler.count", 4);
        conf.setInt("hbase.regionserver.msginterval", 500);
        conf.setInt("hbase.client.pause", 50);
        conf.setInt("hbase.master.start.timeout.localHBaseCluster", 170_000);
        conf.setBoolean("hbase.hregion.memstore.mslab.enabled", false);
    }

    /** Makes a table with the families `f` and `g`, and a region for each of `starts` after the first region. */
    private void create(TableName name, String[] starts) throws Exception {
        HTableDescriptor table = new HTableDescriptor(name);
        table.addFamily(new HColumnDescriptor("f"));
        table.addFamily(new HColumnDescriptor("g"));
        admin.createTable(table, starts.length == 0 ? null : Bytes.toByteArrays(starts));
    }

    /** Answers with the cells that a holder of `labels` sees: row, column, timestamp and value, for each. */
    private String scan(TableName name, String[] labels) throws Exception {
        Scan scan = new Scan().setAuthorizations(new Authorizations(labels.length == 0 ? LABELS : labels));
        List<String> words = new ArrayList<>();
        try (Table table = reader.getTable(name); ResultScanner rows = table.getScanner(scan)) {
            for (Result row : rows) {
                for (Cell cell : row.rawCells()) {
                    words.add(Bytes.toStringBinary(row.getRow()));
                    words.add(Bytes.toString(CellUtil.cloneFamily(cell)) + ":"
                            + Bytes.toString(CellUtil.cloneQualifier(cell)));
                    words.add(Long.toString(cell.getTimestamp()));
                    words.add(java.util.Base64.getEncoder().encodeToString(CellUtil.cloneValue(cell)));
                }
            }
        }
        return String.join("\t", words);
    }

    /** Moves the first region of a table to the other server. */
    private void move(TableName name) throws Exception {
        HRegionInfo region = admin.getTableRegions(name).get(0);
        HRegionServer target = servers.getLiveRegionServers().stream().map(RegionServerThread::getRegionServer)
                .filter(server -> server.getOnlineRegion(region.getRegionName()) == null).findFirst().get();
        admin.move(region.getEncodedNameAsBytes(), Bytes.toBytes(target.getServerName().getServerName()));
        waitUntil(() -> target.getOnlineRegion(region.getRegionName()) != null);
    }

    private void split(TableName name, byte[] row) throws Exception {
        int before = admin.getTableRegions(name).size();
        admin.split(name, row);
        waitUntil(() -> admin.getTableRegions(name).size() > before);
    }

    private void stopServers() throws Exception {
        List<RegionServerThread> live = servers.getLiveRegionServers();
        live.forEach(thread -> thread.getRegionServer().stop("the test asks for an outage"));
        for (Thread thread : live) {
            thread.join();
        }
    }

    /** The new servers have other ports than the old. */
    private void startServers() throws Exception {
        servers.addRegionServer().start();
        servers.addRegionServer().start();
        for (RegionServerThread thread : servers.getLiveRegionServers()) {
            thread.waitForServerOnline();
        }
        waitUntil(() -> !servers.getActiveMaster().getServerManager().areDeadServersInProgress());
    }

    /** Takes a table of one region out of the catalog, so that clients find the cluster to be without it. */
    private void hide(TableName name) throws Exception {
        byte[] row = admin.getTableRegions(name).get(0).getRegionName();
        try (Table meta = owner.getTable(TableName.META_TABLE_NAME)) {
            hidden = meta.get(new Get(row));
            meta.delete(new Delete(row));
        }
    }

    private void unhide() throws Exception {
        // A cell must be younger than its deletion.
        Put put = new Put(hidden.getRow(), System.currentTimeMillis() + 1);
        for (Cell cell : hidden.rawCells()) {
            put.addColumn(CellUtil.cloneFamily(cell), CellUtil.cloneQualifier(cell), CellUtil.cloneValue(cell));
        }
        try (Table meta = owner.getTable(TableName.META_TABLE_NAME)) {
            meta.put(put);
        }
    }

    private static void waitUntil(Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            Thread.sleep(100);
        }
    }
}
