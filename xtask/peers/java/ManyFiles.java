import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.fs.permission.PermissionStatus;
import org.apache.hadoop.hdfs.DFSUtilClient;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.protocol.Block;
import org.apache.hadoop.hdfs.protocol.BlockListAsLongs;
import org.apache.hadoop.hdfs.protocol.DatanodeID;
import org.apache.hadoop.hdfs.protocol.HdfsConstants.SafeModeAction;
import org.apache.hadoop.hdfs.protocolPB.DatanodeProtocolClientSideTranslatorPB;
import org.apache.hadoop.hdfs.security.token.block.ExportedBlockKeys;
import org.apache.hadoop.hdfs.server.blockmanagement.BlockInfo;
import org.apache.hadoop.hdfs.server.blockmanagement.BlockInfoContiguous;
import org.apache.hadoop.hdfs.server.common.HdfsServerConstants.NodeType;
import org.apache.hadoop.hdfs.server.common.StorageInfo;
import org.apache.hadoop.hdfs.server.datanode.DataNodeLayoutVersion;
import org.apache.hadoop.hdfs.server.datanode.FinalizedReplica;
import org.apache.hadoop.hdfs.server.namenode.FSDirectory;
import org.apache.hadoop.hdfs.server.namenode.INodeDirectory;
import org.apache.hadoop.hdfs.server.namenode.INodeFile;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.server.protocol.BlockReportContext;
import org.apache.hadoop.hdfs.server.protocol.DatanodeRegistration;
import org.apache.hadoop.hdfs.server.protocol.DatanodeStorage;
import org.apache.hadoop.hdfs.server.protocol.NamespaceInfo;
import org.apache.hadoop.hdfs.server.protocol.SlowDiskReports;
import org.apache.hadoop.hdfs.server.protocol.SlowPeerReports;
import org.apache.hadoop.hdfs.server.protocol.StorageBlockReport;
import org.apache.hadoop.hdfs.server.protocol.StorageReport;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.util.VersionInfo;

/**
 * {@code ManyFiles fill|report FILES [NAMENODE]}: for Apache's NameNode, what the load generator's
 * stand-ins are for Howdah's. {@code fill} saves an image of that many one-block files. {@code report} is
 * three DataNodes that report all the blocks.
 */
public final class ManyFiles {
  private static final int FOLDER_FILES = 500;
  private static final int DISKS = 12;
  private static final long FIRST_INODE = 1L << 32;

  private ManyFiles() {}

  public static void main(String[] args) throws Exception {
    Configuration conf = new HdfsConfiguration();
    int files = Integer.parseInt(args[1]);
    if (args[0].equals("fill")) {
      fill(conf, files);
    } else {
      if (args.length > 2) {
        conf.set("fs.defaultFS", "hdfs://" + args[2]);
      }
      report(conf, files);
    }
    System.exit(0);
  }

  private static Block block(int number) {
    return new Block((1L << 30) + 1 + number, 1000, 1000);
  }

  /** Straight into a NameNode's tree, as making them by calls would take an hour. */
  private static void fill(Configuration conf, int files) throws Exception {
    NameNode node = new NameNode(conf);
    FSDirectory tree = node.getNamesystem().getFSDirectory();
    var owner = new PermissionStatus("owner", "supergroup", new FsPermission((short) 0644));
    long now = System.currentTimeMillis();
    INodeDirectory folder = null;
    for (int number = 0; number < files; number++) {
      if (number % FOLDER_FILES == 0) {
        int batch = number / FOLDER_FILES;
        String path = "/fill/" + batch / 1000 + "/" + batch;
        node.getRpcServer().mkdirs(path, FsPermission.getDirDefault(), true);
        folder = tree.getINode(path).asDirectory();
      }
      byte[] name = String.format("file-%015d", number).getBytes(StandardCharsets.UTF_8);
      BlockInfo[] blocks = {new BlockInfoContiguous(block(number), (short) 3)};
      var file = new INodeFile(FIRST_INODE + number, name, owner, now, now, blocks, (short) 3, 128 << 20);
      folder.addChild(file);
      tree.addToInodeMap(file);
    }
    node.getRpcServer().setSafeMode(SafeModeAction.SAFEMODE_ENTER, false);
    node.getRpcServer().saveNamespace(0, 0);
  }

  private static void report(Configuration conf, int files) throws Exception {
    // Made while the NameNode loads, so that it waits for none of this.
    StorageBlockReport[][] reports = new StorageBlockReport[3][DISKS];
    for (int disk = 0; disk < DISKS; disk++) {
      BlockListAsLongs.Builder blocks = BlockListAsLongs.builder();
      for (long number = (long) files * disk / DISKS; number < (long) files * (disk + 1) / DISKS; number++) {
        blocks.add(new FinalizedReplica(block((int) number), null, null));
      }
      for (int node = 0; node < 3; node++) {
        reports[node][disk] = new StorageBlockReport(new DatanodeStorage("DS-" + node + "-" + disk), blocks.build());
      }
    }
    conf.setInt("ipc.client.connect.max.retries", 30_000);
    conf.setInt("ipc.client.connect.retry.interval", 20);
    conf.setInt("ipc.client.rpc-timeout.ms", 0);
    List<Callable<Void>> nodes = new ArrayList<>();
    for (int node = 0; node < 3; node++) {
      int number = node;
      nodes.add(() -> standIn(conf, number, reports[number]));
    }
    try (var threads = Executors.newFixedThreadPool(3)) {
      for (Future<Void> done : threads.invokeAll(nodes)) {
        done.get();
      }
    }
  }

  /** A NameNode listens a moment before it answers. */
  private static <T> T onceStarted(Callable<T> call) throws Exception {
    while (true) {
      try {
        return call.call();
      } catch (RemoteException e) {
        if (!e.getClassName().endsWith(".RetriableException")) {
          throw e;
        }
        Thread.sleep(20);
      }
    }
  }

  private static Void standIn(Configuration conf, int number, StorageBlockReport[] reports) throws Exception {
    InetSocketAddress address = DFSUtilClient.getNNAddress(conf);
    var namenode = new DatanodeProtocolClientSideTranslatorPB(address, conf);
    NamespaceInfo info = onceStarted(namenode::versionRequest);
    var id = new DatanodeID("127.0.0.1", "localhost", "stand-in-" + number, 1 + number, 0, 0, 0);
    var storage =
        new StorageInfo(
            DataNodeLayoutVersion.getCurrentLayoutVersion(), info.getNamespaceID(), info.getClusterID(), info.getCTime(), NodeType.DATA_NODE);
    var request = new DatanodeRegistration(id, storage, new ExportedBlockKeys(), VersionInfo.getVersion());
    DatanodeRegistration self = onceStarted(() -> namenode.registerDatanode(request));
    self.setNamespaceInfo(info);
    StorageReport[] disks = new StorageReport[DISKS];
    for (int disk = 0; disk < DISKS; disk++) {
      disks[disk] = new StorageReport(reports[disk].getStorage(), false, 1L << 50, 0, 1L << 50, 0, 0);
    }
    namenode.sendHeartbeat(self, disks, 0, 0, 0, 0, 0, null, false, SlowPeerReports.EMPTY_REPORT, SlowDiskReports.EMPTY_REPORT);
    for (int disk = 0; disk < DISKS; disk++) {
      StorageBlockReport[] one = {reports[disk]};
      namenode.blockReport(self, info.getBlockPoolID(), one, new BlockReportContext(DISKS, disk, 1, 0));
    }
    return null;
  }
}
