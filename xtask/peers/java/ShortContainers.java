import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * {@code COUNT} runs so many containers of {@code true}, and prints the seconds from the first
 * request to the last exit. It is an unmanaged master, so that its own start is not timed.
 */
public final class ShortContainers {
  private static final long POLL_MILLIS = 10;

  private ShortContainers() {}

  public static void main(String[] args) throws Exception {
    var conf = new YarnConfiguration();
    try (var client = YarnClient.createYarnClient();
        var master = AMRMClient.<ContainerRequest>createAMRMClient();
        var nodes = NMClient.createNMClient()) {
      client.init(conf);
      client.start();
      submit(client);
      for (var service : List.of(master, nodes)) {
        service.init(conf);
        service.start();
      }
      nodes.cleanupRunningContainersOnStop(false);
      master.registerApplicationMaster("", -1, "");
      long start = System.nanoTime();
      run(master, nodes, Integer.parseInt(args[0]));
      System.out.println((System.nanoTime() - start) / 1e9);
      master.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
    }
  }

  private static void submit(YarnClient client) throws Exception {
    var submission = client.createApplication().getApplicationSubmissionContext();
    submission.setUnmanagedAM(true);
    submission.setAMContainerSpec(ContainerLaunchContext.newInstance(null, null, null, null, null, null));
    var id = client.submitApplication(submission);
    while (client.getApplicationReport(id).getYarnApplicationState() != YarnApplicationState.ACCEPTED
        || client.getAMRMToken(id) == null) {
      Thread.sleep(POLL_MILLIS);
    }
    UserGroupInformation.getCurrentUser().addToken(client.getAMRMToken(id));
  }

  private static void run(AMRMClient<ContainerRequest> master, NMClient nodes, int count)
      throws Exception {
    var launch = ContainerLaunchContext.newInstance(null, null, null, null, null, null);
    launch.setCommands(List.of("true"));
    var waiting = new ArrayDeque<ContainerRequest>();
    for (int i = 0; i < count; i++) {
      waiting.add(
          new ContainerRequest(Resource.newInstance(1024, 1), null, null, Priority.newInstance(0)));
      master.addContainerRequest(waiting.getLast());
    }
    var running = new HashSet<ContainerId>();
    while (!(waiting.isEmpty() && running.isEmpty())) {
      var reply = master.allocate(0);
      for (Container container : reply.getAllocatedContainers()) {
        if (waiting.isEmpty()) {
          master.releaseAssignedContainer(container.getId());
        } else {
          master.removeContainerRequest(waiting.remove());
          nodes.startContainer(container, launch);
          running.add(container.getId());
        }
      }
      for (ContainerStatus status : reply.getCompletedContainersStatuses()) {
        if (running.remove(status.getContainerId()) && status.getExitStatus() != 0) {
          throw new IllegalStateException(status.toString());
        }
      }
      if (reply.getAllocatedContainers().isEmpty()) {
        Thread.sleep(POLL_MILLIS);
      }
    }
  }
}
